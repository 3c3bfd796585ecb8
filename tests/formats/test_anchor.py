import pytest
from hypothesis import given
from hypothesis import strategies as st

from anchor_av.api.data import load
from anchor_av.benchmarks.registry import read_dataset
from anchor_av.formats.native import write_items
from support.records import box, qa, said, vidat


def trace(visual, audio="N/A", heard="A wheel squeaks."):
    return (
        f"1. **Visual Cue:**\n   - **Timeframe:** {visual}\n   - **Description:** A cart rolls.\n\n"
        f"2. **Audio Cue:**\n   - **Timeframe:** {audio}\n   - **Description:** {heard}\n\n"
        "**Final Answer:** a cart"
    )


def box_times(dataset):
    return [[box.seconds for box in item.pixel_boxes] for item in dataset.items]


def test_the_real_records(data):
    dataset = read_dataset(data / "anchor" / "sample.jsonl")
    assert (dataset.format, dataset.protocol) == ("anchor", "anchor")
    assert list(dataset.lines.values()) == [1, 2, 3, 3, 4, 4]
    assert {problem.severity for problem in dataset.problems} == {"media"}
    assert box_times(dataset)[2:] == [[0, 0.9], [1, 1.1, 4.8], [4.5, 5.1], [5.3, 5.9, 5.9, 8.2]]
    tadpole = dataset.items[4]
    assert (tadpole.segment, tadpole.labelled_by) == ((3.2, 5.2), "model")
    assert tadpole.extra == {"answer": f"[3.2-5.2] {tadpole.answer}"}
    assert [(step.cue, step.spans) for step in tadpole.reference] == [
        ("visual", ((1, 5),)),
        ("audio", ()),
    ]


def test_shapes_mix_and_repeated_questions_stay_apart(read, clips):
    plain = {"videoID": "C:\\v\\dog.mp4", "QAs": [qa(end=9, topic="pets")], "split": "val"}
    records = vidat(qa(0, 2), qa(2, 4), qa(2, 4)), plain
    absent, present = read(*records), read(*records, media=clips)
    assert list(absent.lines) == list(present.lines)
    assert len(absent.lines) == 4
    assert absent.items[3].extra == {"topic": "pets", "split": "val"}


def test_an_end_past_the_file_is_cut_when_the_file_is_there(read, clips):
    record = vidat(qa(0, 12.633))
    dataset = read(record, media=clips)
    assert dataset.items[0].segment == (0, 10)
    assert "cut there" in said(dataset, "warning")[0]
    assert read(record).items[0].segment == (0, 12.633)


@pytest.mark.parametrize(
    ("start", "end", "segment", "warnings"),
    [
        ("1.5", "0:03", (1.5, 3), 0),
        (None, None, None, 0),
        (1, None, None, 1),
        (3, 3, None, 1),
        (-1, 3, None, 1),
        ("soon", 3, None, 1),
        (False, True, None, 1),
        (0, float("nan"), None, 1),
    ],
)
def test_times_that_make_no_segment_mean_the_whole_video(start, end, segment, warnings, read):
    dataset = read(vidat(qa(start, end)))
    assert (dataset.items[0].segment, len(said(dataset, "warning"))) == (segment, warnings)


def test_a_reference_whose_times_have_no_sense_is_warned_of(read):
    dataset = read(vidat(qa(gemini_analysis="At 0:01 a cart rolls.\nFinal Answer: a cart")))
    assert "whether its times are seen or heard" in said(dataset, "warning")[0]


def test_a_bad_question_costs_neither_its_neighbours_nor_their_boxes(read):
    questions = qa(question=""), "text", qa(answer=["x"]), qa(answer=None)
    dataset = read(vidat(*questions, boxes={"5": [box(0), box(3000)]}))
    assert [(item.answer, item.pixel_boxes[0].track) for item in dataset.items] == [(None, 3000)]
    assert [error[:10] for error in said(dataset, "error")] == ["question 2", "question 3"]
    assert "skipped" in said(dataset, "warning")[0]


@pytest.mark.parametrize(
    ("record", "cause"),
    [
        (vidat(qa(), src=None), "`annotation.video.src` is missing"),
        ({"videoID": "a.mp4", "QAs": "none"}, "Write a list of questions"),
        (vidat(qa(), boxes=[box()]), "`objectAnnotationListMap`"),
        ({"media": "a.mp4", "question": "Who?"}, "not ANCHOR's"),
    ],
)
def test_a_defective_record_is_set_aside(record, cause, read):
    dataset = read(vidat(qa()), record)
    [error] = said(dataset, "error")
    assert (list(dataset.lines.values()), cause in error) == ([1], True)


@pytest.mark.parametrize(
    ("written", "answer"),
    [("[0.0-4.0] Runs", "Runs"), ("[0-4] Runs", "Runs"), ("[3-5] men", "[3-5] men"), (3, "3")],
)
def test_only_a_time_is_removed_from_the_answer(written, answer, read):
    assert read(vidat(qa(answer=written))).items[0].answer == answer


@pytest.mark.parametrize("answer", ["B", "(B) a cart", "A cart."])
def test_options_move_out_of_the_question(answer, read):
    wording = "What moves?\nA. a door\nB. a cart"
    [item] = read(vidat(qa(question=wording, answer=answer))).items
    assert (item.question, item.options) == ("What moves?", ("a door", "a cart"))
    assert (item.answer, item.extra) == ("a cart", {"question": wording, "answer": answer})


@pytest.mark.parametrize("wording", ["Describe: (a) the colour (b) the sound", "Which one?"])
def test_an_answer_that_names_no_option_leaves_the_question_open(wording, read):
    dataset = read(vidat(qa(question=wording, answer="C")))
    assert (dataset.items[0].question, dataset.items[0].options) == (wording, ())
    assert "open question" in said(dataset, "warning")[0]


def test_a_refusal_is_no_reference(read):
    refusal = "I am sorry, but I cannot describe a video that I was not given."
    dataset = read(vidat(qa(gemini_analysis=refusal)))
    [item] = dataset.items
    assert (item.reference, item.trace, item.extra) == ((), None, {"gemini_analysis": refusal})
    assert "refusal" in said(dataset, "warning")[0]


def test_a_cue_that_denies_sound_is_no_evidence(read):
    text = trace("00:01-00:03", "00:00-00:04", "There is no audio.")
    [item] = read(vidat(qa(gemini_analysis=text))).items
    assert (item.reference[1].spans, item.reference[1].description) == ((), "There is no audio.")
    assert item.trace == text


@pytest.mark.parametrize(
    ("segment", "visual", "audio", "spans", "warnings"),
    [
        ((10.2, 13.0), "00:00-00:03", "00:01-00:02", [(10.2, 13.0), (11.2, 12.2)], 1),
        ((10.2, 13.0), "00:00-00:03", "00:11-00:12", [(0, 3), (11, 12)], 0),
        ((10.2, 13.0), "00:00-00:08", "00:01-00:02", [(0, 8), (1, 2)], 0),
        ((3.2, 9.0), "00:00-00:05", "00:01-00:02", [(0, 5), (1, 2)], 0),
        ((1.1, 2.0), "00:00-00:01", "00:00-00:01", [(0, 1), (0, 1)], 0),
    ],
)
def test_cues_move_only_if_they_plainly_count_from_the_segment(
    segment, visual, audio, spans, warnings, read
):
    dataset = read(vidat(qa(*segment, gemini_analysis=trace(visual, audio))))
    assert [step.spans[0] for step in dataset.items[0].reference] == spans
    assert len(said(dataset, "warning")) == warnings


@pytest.mark.parametrize(
    ("boxes", "fps", "times"),
    [
        ({"30": [box(1000)], "9": [box(0)], "25": [box(1)]}, "fps", [[0.9, 2.5], [3]]),
        ({"30": [box(0)]}, "fps", [[3], []]),
        ({"30": [box(None)], "40": [box(None)], "60": [box(None)]}, "fps", [[3], [3, 4, 6]]),
        ({"10": [box(0)], "50": [box(1)]}, "fps", [[1], [5]]),
        ({"25": [box(0)], "75": [box(1)]}, 25, [[1, 3], [3]]),
        ({"50": [box(7000)]}, 0, [[], [5]]),
    ],
)
def test_boxes_find_their_time_and_their_question(boxes, fps, times, read):
    assert box_times(read(vidat(qa(0, 4), qa(2, 6), boxes=boxes, fps=fps))) == times


def test_boxes_that_cannot_be_used_are_counted(read):
    boxes = {"1": [box(), box(width=0), box(x="left"), 5], "last": [box()], "90": [box(None)]}
    dataset = read(vidat(qa(), boxes=boxes))
    assert box_times(dataset) == [[0.1]]
    assert [warning[:6] for warning in said(dataset, "warning")] == ["4 of 6", "1 of 2"]


def test_a_vidat_export_gives_its_own_size_and_labels(read):
    record = vidat(qa(), boxes={"5": [box(labelId=2)]}, fps=5, width=640, height=136)
    record["config"] = {"objectLabelData": [{"id": 2, "name": "wheel"}]}
    [found] = read(record).items[0].boxes
    assert (found.seconds, found.xyxy, found.label) == (1, (0.1, 0.5, 0.5, 1), "wheel")


def test_importing_without_the_media_loses_nothing(save, clips, tmp_path):
    path = save(vidat(qa(gemini_analysis=trace("00:01-00:02")), boxes={"5": [box()]}))
    write_items(load(path), tmp_path / "imported.jsonl")
    [item] = load(tmp_path / "imported.jsonl", clips)
    assert [item] == load(path, clips)
    assert (item.boxes[0].xyxy, item.pixel_boxes) == ((0.1, 0.25, 0.5, 0.5), ())


def test_a_box_that_pokes_out_by_rounding_is_clipped(read, clips):
    dataset = read(vidat(qa(), boxes={"5": [box(x=-1, width=642)]}), media=clips)
    assert (dataset.items[0].boxes[0].xyxy, dataset.problems) == ((0, 0.25, 1, 0.5), ())


def test_one_box_far_outside_keeps_all_of_a_resized_video_s_boxes_unscaled(read, clips):
    boxes = {"5": [box(0)], "6": [box(1000, x=900)]}
    dataset = read(vidat(qa(), qa(), boxes=boxes), media=clips)
    assert [(item.boxes, len(item.pixel_boxes)) for item in dataset.items] == [((), 1), ((), 1)]
    assert ["native size" in warning for warning in said(dataset, "warning")] == [True, True]


def test_no_value_in_any_place_crashes_the_reader(read):
    odd = st.sampled_from(
        [None, True, -1, 0, 1e-320, 10**400, float("nan"), "", "x", [[]], {"a": 1}]
    )

    def overrides(*keys):
        return st.dictionaries(st.sampled_from(keys), odd, max_size=2)

    @given(overrides(*qa(), "gemini_analysis"), overrides(*box()), overrides("fps", "width"), odd)
    def check(question, drawn, video, config):
        record = vidat(qa(**question), boxes={"5": [box(**drawn)]}, height=272, **video)
        dataset = read(vidat(qa()), record | {"config": config})
        reported = [problem.line for problem in dataset.problems if problem.severity != "media"]
        assert 2 in [*dataset.lines.values(), *reported]

    check()


def test_an_export_keeps_alternatives_or_says_that_it_cannot(anchor, save):
    step = {"cue": "visual", "spans": [[1, 2]], "alternatives": [{"spans": [[5, 6]]}]}
    path = save({"media": "a.mp4", "question": "Who?", "answer": "x", "reference": [step]})
    anchor("import", path, "-o", "kept.jsonl")
    assert load("kept.jsonl")[0].reference[0].alternatives[0].spans == ((5, 6),)
    exported = anchor("export", path, "--format", "anchor", "-o", "out.jsonl")
    assert "`alternatives` are not written" in exported.err
