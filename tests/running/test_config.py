from pathlib import Path

import pytest

from anchor_av import SetupError
from anchor_av.running.config import read_config
from anchor_av.running.prompts import Prompts


@pytest.mark.parametrize("encoding", ["utf-8", "utf-8-sig", "utf-16", "cp1252"])
def test_the_file_reads_however_it_was_saved(encoding):
    text = '[models.mine]\r\nmodel = "openai/é"\r\n[scoring]\r\nslack_seconds = 1\r\n'
    Path("anchor.toml").write_bytes(text.encode(encoding))
    config = read_config()
    assert (config.models["mine"].model_id, config.rules.slack_seconds) == ("é", 1)


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("[models.a\n", "not valid TOML.*line 1"),
        ('[model.a]\nmodel = "openai/a"', "`model` belongs under"),
        ('[models]\nmodel = "openai/a"', "model's own table"),
        ('[models.a]\nbaseurl = "x"', r"\[models.a\]: `baseurl` .* did you mean `base_url`"),
        ('[models.a]\nboxes = "xywh"', "`boxes` should be 'xyxy-1'"),
        ("[scoring]\ninstant_seconds = 0", "`instant_seconds` should be greater than 0"),
        pytest.param("a = " + "[" * 5000 + "]" * 5000, "more than 64 levels", id="deep list"),
        pytest.param(
            "a = " + "{a = " * 70 + "1" + "}" * 70, "more than 64 levels", id="deep table"
        ),
        pytest.param("[models" + ".a" * 200_000 + "]", "more than 64 levels", id="deep key"),
        pytest.param("a = " + "9" * 5000, "not valid TOML", id="long number"),
    ],
)
def test_a_mistake_is_named(text, message):
    Path("anchor.toml").write_text(text)
    with pytest.raises(SetupError, match=message):
        read_config()


def test_a_key_written_into_the_file_is_not_echoed():
    Path("anchor.toml").write_text('[models.a]\napi_key = "sk-secret-value"')
    with pytest.raises(SetupError, match="api_key_env") as raised:
        read_config()
    assert "secret" not in str(raised.value)


def test_a_named_file_must_exist():
    with pytest.raises(SetupError, match=r"other\.toml: there is no such file"):
        read_config("other.toml")


def test_an_empty_prompt_would_ask_nothing_and_is_refused():
    Path("mine").mkdir()
    Path("mine/answer.txt").touch()
    with pytest.raises(SetupError, match=r"answer\.txt is empty"):
        Prompts("mine")
