"""A user's own bank for `synth art`."""

import json
from pathlib import Path

import numpy as np
import pytest

from anchor_av import DataError, load, synth_art
from anchor_av.benchmarks.art.synth.manifest import read_bank
from anchor_av.benchmarks.art.synth.recordings import Recordings
from anchor_av.media.sound import SAMPLE_RATE, decode_wav, encode_wav, read_sound
from support.art_voices import hum
from support.clips import tone

HEADER = "version,kind,file,name,is,is_not,text,speaker,gender,language,about,number\n"
SOUNDS = (
    "1,sound,dog.wav,A dog,an animal; alive,a machine,,,,,,\n"
    "1,sound,drill.wav,a drill,a machine,an animal,,,,,,\n"
)


@pytest.fixture(autouse=True)
def folder(isolated, monkeypatch):
    hum(monkeypatch)
    Path("bank").mkdir()
    files = {
        "dog": tone(2, [(0.5, 1.0)], 1000) / 50,
        "drill": tone(8, hertz=2000),
        "talk": tone(1, hertz=800),
        "silence": tone(1, []),
        "lecture": tone(31),
    }
    for name, samples in files.items():
        Path(f"bank/{name}.wav").write_bytes(encode_wav(samples))


def bank(rows):
    Path("bank/bank.csv").write_text(HEADER + rows, "utf-8")
    return "bank"


def test_own_sounds_are_trimmed_cut_and_levelled(caplog):
    for item in load(synth_art("out", 8, tasks=["SR"], bank=bank(SOUNDS))):
        samples = decode_wav(Path(item.media).read_bytes())
        for step in item.reference[1:]:
            start, end = (round(seconds * SAMPLE_RATE) for seconds in step.spans[0])
            seconds, hertz = (0.5, 1000) if "a dog" in step.description else (5, 2000)
            assert end - start == seconds * SAMPLE_RATE
            assert np.abs(np.fft.rfft(samples[start:end])).argmax() == hertz * seconds
            assert samples[start:end].std() == pytest.approx(0.1, rel=0.01)
    assert "SR_2 is left out. It needs a fact under `is` for 2 sounds" in caplog.text


def test_a_sharp_peak_is_turned_down_and_the_level_kept():
    click = tone(1, hertz=1000) / 5
    click[8000] = 0.9
    Path("bank/dog.wav").write_bytes(encode_wav(click))
    for item in load(synth_art("out", 4, tasks=["SR"], bank=bank(SOUNDS))):
        assert np.abs(decode_wav(Path(item.media).read_bytes())).max() < 0.91
        for step in item.reference:
            assert read_sound(item.media, *step.spans[0]).std() == pytest.approx(0.1, rel=0.01)


def test_recorded_speech_and_texts_for_the_built_in_voices_go_together():
    rows = "1,speech,talk.wav,,,,Good boy.,Ana,F,,a DOG,\n1,speech,,,,,Drill here.,,,,a drill,\n"
    items = load(synth_art("out", 24, tasks=["TSR"], bank=bank(SOUNDS + rows)))
    speech = {(step.quote, step.description) for item in items for step in item.reference[1:]}
    assert {who for text, who in speech if text == "Good boy."} == {"Speaker: ana, woman."}
    assert len({who for text, who in speech if text == "Drill here."}) > 1


def test_tasks_that_the_bank_cannot_support_are_refused_by_name(anchor):
    result = anchor("synth", "art", "-o", "out", "--bank", bank(SOUNDS))
    assert result.status == 2
    assert "cannot support AA, ATD, CRLI, CRSI, STI, SFC, TSR, TTLR." in result.err
    assert "AA_0 needs 3 sounds with different names." in result.err
    assert "go on with: --task SR" in result.err
    assert not Path("out").exists()


def test_items_of_a_bank_that_has_changed_are_not_mixed_with_new_ones():
    synth_art("out", 2, tasks=["SR"], bank=bank(SOUNDS))
    Path("bank").rename("moved")
    synth_art("out", 3, tasks=["SR"], bank="moved")
    Path("moved/drill.wav").write_bytes(encode_wav(tone(9, hertz=2500)))
    with pytest.raises(DataError, match="would be lost"):
        synth_art("out", 4, tasks=["SR"], bank="moved")


def test_a_manifest_reads_the_same_however_it_is_saved():
    key = read_bank(Path(bank(SOUNDS)), Recordings()).key
    rows = [
        {"Kind": "Sound", "file": "dog.wav", "name": "a dog", "is": ["alive", "an animal"]},
        {"kind": "sound", "file": ".\\drill.wav", "name": " a drill", "is": "a machine"},
    ]
    rows[0]["Is Not"], rows[1]["is_not"], rows[1]["licence"] = "a machine", ["an animal"], "CC0"
    Path("bank/other.jsonl").write_text("\r\n".join(map(json.dumps, rows)), "utf-16")
    assert read_bank(Path("bank/other.jsonl"), Recordings()).key == key


FAULTS = {
    "2,sound,talk.wav,a cat,,,,,,,,": '`version` is "2", but this release reads 1. Upgrade',
    "1,noise,talk.wav,a cat,,,,,,,,": '`kind` is "noise". Write one of: sound, tune',
    "1,sound,talk.wav,,,,,,,,,": "`name` is missing",
    "1,sound,talk.wav,кошка,,,,,,,,": "which questions must say. Write it in English",
    "1,sound,cat.wav,a cat,,,,,,,,": "cat.wav",
    "1,sound,bank.csv,a cat,,,,,,,,": "bank.csv",
    "1,sound,silence.wav,a cat,,,,,,,,": "is audible for 0 s",
    "1,tune,talk.wav,a song,,,,,,,,": "`tune` needs 2 s",
    "1,sound,dog.wav,a wolf,,,,,,,,": "the same recording as on line 2",
    "1,sound,talk.wav,a cat,big,Big,,,,,,": '"big" is under both',
    "1,sound,built-in:cat,a cat,,,,,,,,": 'no built-in "cat". Choose from: beep',
    "1,speech,talk.wav,,,,Hello.,,,,,": "`speaker` is missing",
    "1,speech,talk.wav,,,,Hello.,ana,x,,,": '`gender` is "x"',
    "1,speech,talk.wav,,,,Hello.,ana,,en-US,,": "Write its name in English",
    "1,speech,talk.wav,,,,Hello.,ana,,,,few": '`number` is "few"',
    "1,speech,lecture.wav,,,,Hello.,ana,,,,": "lasts over 30 s",
    "1,speech,,,,,Bonjour.,,,French,,": 'but not "French". Give a recording',
    "1,speech,,,,,Hello.,ana,,,,": "`file` is missing",
    "1,speech,,,,,...,,,,,": "Write the words that are said",
    "1,speech,talk.wav,,,,Hi.,zoé,man,,,": None,
    "1,speech,drill.wav,,,,Bye.,Zoe\u0301,woman,,,": "another `gender` or `accent` on line 23",
}


def test_every_fault_is_reported_at_once_with_its_line():
    with pytest.raises(DataError) as raised:
        synth_art("out", 1, bank=bank(SOUNDS + "\n".join(FAULTS)))
    expected = [(line, text) for line, text in enumerate(FAULTS.values(), 4) if text]
    for problem, (line, text) in zip(raised.value.problems, expected, strict=True):
        assert (Path(problem.file).name, problem.line) == ("bank.csv", line)
        assert text in problem.message


@pytest.mark.parametrize(
    ("name", "text", "message"),
    [
        ("notes.txt", "", "has none of bank.csv"),
        ("bank.csv", HEADER, "bank.csv"),
        ("bank.csv", HEADER + SOUNDS * 2501, "more than 5,000 rows"),
        ("bank.csv", "kind,text,langauge\nspeech,Hallo.,German", "Write `language`"),
    ],
    ids=["none", "empty", "huge", "misspelt"],
)
def test_a_manifest_that_cannot_be_used_is_refused(name, text, message):
    Path("bank", name).write_text(text)
    with pytest.raises(DataError, match=message):
        synth_art("out", 1, bank="bank")
