import shutil

import pytest

from anchor_av.core.errors import SetupError
from anchor_av.core.requests import Request
from anchor_av.models.base import CallError, ModelConfig
from anchor_av.models.local import whisper
from anchor_av.models.local.speech import MAX_PIECE_SECONDS, group_into_pieces, tighten


def transcriber(folder, **settings):
    return whisper.LocalTranscriber(
        "tiny", ModelConfig(model=f"hf/{folder}", device="cpu", **settings)
    )


@pytest.fixture
def hear(saved, tone, monkeypatch):
    """The lines that result when speech is found at given times and Whisper writes given texts."""

    def run(speech, *outputs):
        model = transcriber(saved("whisper"))
        pending = list(outputs)
        tokenizer = model._processor.tokenizer
        monkeypatch.setattr(whisper, "find_speech", lambda _: speech)

        def listen(sounds):
            return [tokenizer.encode(pending.pop(0), add_special_tokens=False) for _ in sounds]

        monkeypatch.setattr(model, "_listen", listen)
        reply = model.generate(Request((tone(440, speech[-1][1] + 1),)))
        assert not pending
        return [(line.start, line.end, line.text) for line in reply.lines]

    return run


@pytest.mark.parametrize("seconds", [0, 0.01, 3])
def test_no_speech_is_an_answer_and_needs_no_weights(seconds, saved, tone, tmp_path):
    folder = shutil.copytree(saved("whisper"), tmp_path / "model")
    (folder / "model.safetensors").unlink()
    reply = transcriber(folder).generate(Request((tone(440, seconds),)))
    assert (reply.status, reply.text, reply.lines) == ("answered", "", ())


def test_lines_are_on_the_clock_of_the_sound_and_leave_out_pauses(hear):
    assert hear(
        [(5.0, 7.0), (8.0, 9.4), (40.0, 41.0)],
        "<|0.00|> One.<|2.60|><|2.60|> Two.<|4.00|>",
        "<|0.00|> Three.<|2.00|><|2.00|> Thanks for watching.<|9.00|>",
    ) == [(5.0, 7.0, "One."), (8.0, 9.4, "Two."), (40.0, 41.0, "Three.")]


@pytest.mark.parametrize("tail", ["", "<|4.00|>", "<|4.00|> Tw"])
def test_speech_that_whisper_did_not_reach_is_heard_again(hear, tail):
    assert hear([(1.2, 10.0)], f"<|0.00|> One.<|4.00|>{tail}", "<|0.00|> Two.<|5.00|>") == [
        (1.2, 5.0, "One."),
        (5.0, 10.0, "Two."),
    ]


def test_a_loop_is_cut_where_it_starts(hear):
    assert hear([(1.0, 3.0)], "<|0.00|>" + " on we go again" * 9) == [(1.0, 3.0, "on we go again")]


@pytest.mark.parametrize("language", [None, "French"])
def test_a_model_that_babbles_still_ends_within_the_speech(language, saved, tone, monkeypatch):
    monkeypatch.setattr(whisper, "find_speech", lambda _: [(0.5, 1.5)])
    model = transcriber(saved("whisper"), language=language)
    reply = model.generate(Request((tone(440, 2),)))
    assert reply.status == "answered"
    assert all(0.5 <= line.start < line.end <= 1.5 for line in reply.lines)
    model.close()
    assert model._model is None


def test_the_language_is_checked_and_recorded(saved):
    assert transcriber(saved("whisper"), language="French").profile.identity["language"] == "fr"
    with pytest.raises(SetupError, match="one of: en, fr"):
        transcriber(saved("whisper"), language="Elvish")
    with pytest.raises(SetupError, match=r"one of: en\."):
        transcriber(saved("whisper", multilingual=False), language="fr")


def test_only_whisper_transcribes_and_it_does_nothing_else(saved, local, tone):
    with pytest.raises(SetupError, match="not a Whisper model"):
        transcriber(saved())
    with pytest.raises(SetupError, match="not a generative chat model"):
        local(saved("whisper"))
    for parts in [(), ("Hello",), (tone(440), tone(440))]:
        with pytest.raises(CallError, match="one sound"):
            transcriber(saved("whisper")).generate(Request(parts))


def test_long_speech_is_cut_at_its_longest_late_pause():
    speech = [(3.0 * index, 3.0 * index + (1.5 if index == 6 else 2.8)) for index in range(40)]
    pieces = group_into_pieces(speech)
    assert [stretch for piece in pieces for stretch in piece] == speech
    assert all(piece[-1][1] - piece[0][0] <= MAX_PIECE_SECONDS for piece in pieces)
    assert pieces[0][-1] == speech[6]


@pytest.mark.parametrize(
    ("span", "tight"),
    [((0, 9), (1, 6)), ((1.5, 4.5), (1.5, 2)), ((2, 5), None), ((1.5, 1.5), None)],
)
def test_tighten(span, tight):
    assert tighten(*span, [(1, 2), (5, 6)]) == tight


@pytest.mark.parametrize("multilingual", [True, False])
def test_windows_of_several_sounds_share_a_pass_and_are_heard_as_alone(
    multilingual, saved, tone, at_once, monkeypatch
):
    monkeypatch.setattr(whisper, "find_speech", lambda _: [(0.2, 0.3), (3.0, 3.6)])
    model = transcriber(saved("whisper", multilingual=multilingual), batch_size=4)
    single = transcriber(saved("whisper", multilingual=multilingual), batch_size=1)
    requests = [Request((tone(hertz, 4),)) for hertz in (200, 3000)]
    sizes, written = [], {model: [], single: []}
    listen = whisper.LocalTranscriber._listen

    def watched(self, sounds):
        sizes.append(len(sounds))
        written[self] += (tokens := listen(self, sounds))
        return tokens

    monkeypatch.setattr(whisper.LocalTranscriber, "_listen", watched)
    assert at_once(model, requests) == [single.generate(request) for request in requests]
    assert sizes == [4, 1, 1, 1, 1]
    assert sorted(written[model]) == sorted(written[single])
    assert all(written[model])


def test_the_sound_is_measured_and_held_to_the_set_limit(saved, tone):
    model = transcriber(saved("whisper"), max_sound_seconds=3)
    assert model.generate(Request((tone(440, 3),))).usage.seconds == 3
    assert model.profile.max_sound_seconds == 3
    with pytest.raises(CallError, match="at most 3 s"):
        model.generate(Request((tone(440, 4),)))
    with pytest.raises(SetupError, match="takes only audio"):
        transcriber(saved("whisper"), inputs=("audio", "video"))
