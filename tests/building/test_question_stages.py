"""The logic of single stages of `anchor build questions`, with scripted replies."""

from collections import Counter
from types import SimpleNamespace

import numpy as np
import pytest

from anchor_av.benchmarks.jointavbench.build import writing
from anchor_av.benchmarks.jointavbench.build.captions import find_scenes, prose, refined, separate
from anchor_av.benchmarks.jointavbench.build.checks import check_for_task, find_interval
from anchor_av.benchmarks.jointavbench.build.finishing import add_distractors, finish, rewritten
from anchor_av.benchmarks.jointavbench.build.records import (
    Film,
    QuestionDraft,
    QuestionOptions,
    Scene,
)
from anchor_av.benchmarks.jointavbench.build.roles import (
    ReplyField,
    RoleClient,
    is_nothing,
    read_records,
    script,
)
from anchor_av.benchmarks.jointavbench.tasks import find_task
from anchor_av.building.pipeline import RejectedError
from anchor_av.core.items import Line
from anchor_av.core.requests import Ask, Label, Pick, Reply
from anchor_av.media.reader import LocalMediaReader
from anchor_av.running.prompts import Prompts
from support import film_crew as crew
from support.clips import write_clip
from support.film_crew import said
from support.server import Raw

PROMPTS, STL = Prompts(), find_task("STL")
# Scene n runs from 10n to 10n + 10 seconds.
FILM = Film(
    id="film",
    media="film.mp4",
    scenes=[
        Scene(
            video="film",
            media="film.mp4",
            number=n,
            scenes_in_video=10,
            start=10 * n,
            end=10 * n + 10,
            speech=[Line(start=10 * n + t, end=10 * n + t + 1, text=said(n, t)) for t in (0, 1)],
        )
        for n in range(10)
    ],
)


def desk(reply="", seed=0, guided=False):
    """`reply` is a text, or a function of the request."""

    def ask(model, request, read):
        seen = SimpleNamespace(text=request.parts[-1], form=request.form)
        value = read(Reply(status="answered", text=reply(seen) if callable(reply) else reply))
        assert value is not None
        return value

    model = SimpleNamespace(profile=SimpleNamespace(guided=guided))
    return RoleClient(SimpleNamespace(prompts=PROMPTS, ask=ask), model, QuestionOptions(seed=seed))


def draft(task, question="Why?", run=(2, 5), **fields):
    usual = {"id": "q", "answer": "So", "explanation": "Both."}
    return QuestionDraft(
        film=FILM, task=find_task(task), run=run, question=question, **usual | fields
    )


def scenes_of(path, **settings):
    footage = LocalMediaReader()
    film = find_scenes(Film(id="film", media=str(path)), QuestionOptions(**settings), footage)
    footage.close()
    return film.scenes


def test_the_shot_cuts_of_real_footage_are_found(clips):
    scenes = scenes_of(clips / "bikes.mp4", min_scene_seconds=0.2, merge_similarity=1)
    assert [s.start for s in scenes] == pytest.approx([0, 1.2, 3.04, 5.48, 7.48, 9.68], abs=0.02)
    assert scenes[-1].end == 10


def test_shots_of_like_colours_are_merged_up_to_the_longest_scene():
    def draw(time):
        """Three shots of one room, the middle one from the other side, and then elsewhere."""
        picture = np.full((48, 64, 3), 16, np.uint8)
        picture[:, :32] = (240, 16, 16)
        return (
            np.full_like(picture, 240) if time >= 6 else picture[:, :: -1 if 2 <= time < 4 else 1]
        )

    path = write_clip("film.mp4", seconds=8, fps=5, draw=draw)

    def found(**settings):
        return [(s.start, s.cuts) for s in scenes_of(path, **{"min_scene_seconds": 1} | settings)]

    assert found() == [(0, (2, 4)), (6, ())]
    assert found(merge_similarity=1) == [(0, ()), (2, ()), (4, ()), (6, ())]
    assert found(max_scene_seconds=4) == [(0, (2,)), (4, ()), (6, ())]


def test_a_long_shot_is_divided_and_a_short_last_one_is_no_scene():
    def draw(time):
        return np.full((48, 64, 3), 240 if time >= 8.6 else 16, np.uint8)

    path = write_clip("film.mp4", seconds=9, fps=5, draw=draw)
    scenes = scenes_of(path, min_scene_seconds=1, max_scene_seconds=4)
    assert [(scene.start, scene.end) for scene in scenes] == [(0, 3), (3, 6), (6, 9)]


def test_a_transcribers_loop_is_dropped_and_a_line_goes_to_the_scene_with_its_middle(server):
    crew.staff(server)
    crew.write_film(scenes=range(2))
    spoken = [(0, "Go."), (0.2, "Go."), (0.4, "Hm"), (0.6, "hm."), (0.8, "Hm"), (1.9, "It’s né")]
    segments = [{"start": start, "end": start + 1, "text": text} for start, text in spoken]
    server.models["transcriber"] = Raw(200, {"text": "", "segments": segments})
    crew.build(tasks="PDP", audio_captioner=None)
    kept = [[line["text"] for line in scene["speech"]] for scene in crew.lines("captions")]
    assert kept == [["Go.", "Go."], ["It’s né"]]


def test_a_line_that_the_clip_cuts_is_marked_and_timed_from_the_clip():
    scene = FILM.scenes[1].model_copy(update={"speech": (Line(start=9, end=13, text="Hello"),)})
    (line,) = script([scene], ["speech"])[0]["speech"]
    assert (line["start"], line["end"], line["cut_off"]) == (0, 3, True)
    (brief,) = writing.briefs(FILM.model_copy(update={"scenes": [scene]}), [STL], QuestionOptions())
    with pytest.raises(RejectedError, match="No speech"):
        writing.require_captions(brief, QuestionOptions())


def test_vocal_traits_need_an_emotion_and_take_the_transcripts_words():
    texts = ["Where did you put the van keys?", "In the drawer.", "Thanks."]
    transcript = [Line(start=n, end=n + 1, text=text) for n, text in enumerate(texts)]
    heard = {"where did you put the fan keys": "angry", "in the drawer": "Neutral.", "Oh no": "sad"}
    voices = [{"Words": w, "Emotion": e, "Speaker": "a man"} for w, e in heard.items()]
    assert [(u.text, u.emotion) for u in refined(voices, transcript)] == [(texts[0], "angry")]


@pytest.mark.parametrize("emotion", ["No emotion", "N/A", "No clear emotion.", "None detected"])
def test_a_voice_without_an_emotion_is_no_vocal_trait(emotion):
    voice = {"Words": "Thanks", "Emotion": emotion, "Speaker": "a man"}
    assert refined([voice], [Line(start=0, end=1, text="Thanks.")]) == ()


def test_saying_that_there_is_none_is_no_content():
    nothing = [
        *("No music.", "None mentioned", "**N/A**", "There are no other sound events."),
        *("Nothing but speech.", "No music is described in the text.", "None (only speech)"),
    ]
    something = ["No music, only a thud.", "No speech but music", "Nonstop drums", "Music", "雨"]
    assert [text for text in nothing + something if is_nothing(text)] == nothing


def test_a_refusal_is_unreadable_and_a_caption_about_one_is_not():
    refusals = [
        *("I'm sorry, I can't help with that.", "Caption: I can’t hear audio."),
        *("As an AI, I have no ears.", "No audio was provided.", "I am unable to view videos."),
        "I cannot process sound, but I can help if you describe it.",
    ]
    captions = [
        *("A man says he is sorry, and cannot tell why.", '"Sorry," reads his face.'),
        *("I can't identify people, but two men sit in a car.", "As a dog runs, a model poses."),
    ]
    assert [text for text in refusals + captions if prose(text)] == captions


def test_either_part_of_the_sound_may_be_empty_and_crumpling_is_a_sound():
    scene = FILM.scenes[0].model_copy(update={"sounds": "A dry crumpling."})
    done = separate(desk("Music: None.\nEvents: A dry crumpling."), scene)
    assert (done.music, done.sound_event) == ("", "A dry crumpling.")


@pytest.mark.parametrize(
    "text",
    [
        "Question: Who?\nAnswer: Ann: the aunt",
        "Question: Question: Who?\nAnswer: 1. Ann: the aunt",
        "Here it is:\n\n1. **Question:** Who?\r\n   **Answer**: Ann: the aunt\n\nHope it helps!",
        "```\n### Question 1:\n\nWho?\n- answer 1: Ann:\nthe aunt\n```",
    ],
)
def test_fields_are_read_however_they_are_dressed(text):
    records = read_records(text, [ReplyField("Question"), ReplyField("Answer")])
    assert records == [{"Question": "Who?", "Answer": "Ann: the aunt"}]


@pytest.mark.parametrize(
    "text", ["", "Question: A\nAnswer:", "Question: A\nQuestion: B\nAnswer: C"]
)
def test_a_partial_pair_makes_a_reply_unreadable(text):
    assert read_records(text, [ReplyField("Question"), ReplyField("Answer")]) is None


def test_a_small_model_gets_a_form_whose_reply_reads_like_any_other():
    def fill(request):
        assert "[" not in request.text
        assert sum(isinstance(part, Ask) for part in request.form) == 1
        written = {Label: lambda part: part.text, Pick: lambda part: part.options[-1]}
        return "".join(written.get(type(part), lambda _: "")(part) for part in request.form)

    assert desk(fill, guided=True).decide("Check.", ["Format", "Content"])[0] == [False, False]


@pytest.mark.parametrize(("lines", "usable"), [(8, False), (9, True)])
def test_a_story_needs_more_than_eight_lines(lines, usable):
    scenes = [s.model_copy(update={"speech": s.speech[: s.number < lines]}) for s in FILM.scenes]
    film = FILM.model_copy(update={"scenes": scenes})
    (brief,) = writing.briefs(film, [find_task("CSA")], QuestionOptions())
    if usable:
        assert writing.require_captions(brief, QuestionOptions()) is brief
    else:
        with pytest.raises(RejectedError, match="8 of 9 lines"):
            writing.require_captions(brief, QuestionOptions())


def test_a_larger_number_for_each_task_keeps_the_scenes_of_a_smaller():
    def chosen(**settings):
        return {brief.id for brief in writing.briefs(FILM, [STL], QuestionOptions(**settings))}

    assert len(chosen(per_task=3)) == 3
    assert chosen(per_task=3) < chosen(per_task=5) < chosen()
    assert chosen(per_task=3) != chosen(per_task=3, seed=1)


@pytest.mark.parametrize(
    ("task", "fields", "reply", "outcome"),
    [
        ("AFA", {}, (0, 1), (0, 1)),
        ("AFA", {"question": "Why in scene 7?"}, (4, 5), (4, 7)),
        ("AFA", {}, (4, 4), "fewer than two scenes"),
        ("AFA", {}, (0, 9), "the whole film"),
        ("AFA", {"answer": "See scene 10"}, (1, 2), "the film lacks: 10"),
        ("PDP", {"target": (9, 9)}, None, (0, 8)),
        ("PDP", {"target": (1, 1)}, None, "fewer than two scenes"),
        ("PDP", {"target": (0, 0)}, None, "fewer than two scenes"),
        ("PTG", {"target": (0, 1)}, (0, 1), (0, 7)),
        ("PTG", {"target": (3, 5)}, (3, 5), "no room for three other ranges"),
    ],
)
def test_an_interval_has_two_scenes_or_more_and_is_not_the_film(task, fields, reply, outcome):
    checker = desk("First: {}\nLast: {}".format(*reply) if reply else "")
    if isinstance(outcome, str):
        with pytest.raises(RejectedError, match=outcome):
            find_interval(checker, draft(task, run=(0, 9), **fields))
    else:
        assert find_interval(checker, draft(task, run=(0, 9), **fields)).run == outcome


def test_the_right_range_falls_at_every_place_in_its_clip():
    asked = draft("PTG", run=(0, 9), target=(5, 5), answer="scenes 5 to 5")
    answers = set()
    for seed in range(20):
        item = finish(find_interval(desk("First: 5\nLast: 5", seed), asked), seed, "writer").item
        assert sorted(item.options) == [f"{t}.00s-{t + 10}.00s" for t in (0, 10, 20, 30)]
        assert item.segment[0] + float(item.answer.partition("s")[0]) == 50
        answers.add(item.answer)
    assert len(answers) == 4


def test_a_wrong_order_is_corrected_and_the_labels_are_dealt_by_lot():
    true, answers = [f'"{said(2, 0)}"', "VOICE3", "SEEN5"], set()
    for seed in range(30):
        checker = desk(crew.checker, seed)
        done = add_distractors(checker, check_for_task(checker, draft("MPO", events=true[::-1])))
        for label, event in zip(done.answer.split(), true, strict=True):
            assert f"{label} {event}" in done.question
        assert len({done.answer, *done.distractors}) == 4
        answers.add(done.answer)
    assert len(answers) == 6


@pytest.mark.parametrize(
    ("task", "run", "events", "changed", "reason"),
    [
        ("MPO", (2, 3), ["SEEN2", "VOICE2", "SEEN3"], {}, "too few scenes"),
        ("MPO", (2, 5), ["SEEN2", "VOICE2", "SEEN3"], {}, "in the same scene"),
        ("MPO", (2, 5), ["SEEN2", "SEEN4", "SEEN3"], {}, "of one kind"),
        ("MPO", (2, 5), ["SEEN2", "seen2.", "VOICE3"], {}, "Two events are the same"),
        ("MPO", (2, 5), ["SEEN2", "VOICE4", "SEEN3"], {"Scene_b": "absent"}, "not in the captions"),
        ("VSSR", (0, 0), ["A nod", "A wave", '"Café alpha"'], {}, "two spoken events"),
        ("VSSR", (0, 0), ['"Café alpha"', "A nod", '"Rope alpha"'], {}, "neither first nor last"),
        ("VSSR", (0, 0), ["A nod", '"Café alpha"', '"Good day"'], {}, "not in the captions"),
        ("VSSR", (0, 0), ["A nod", '"Café alpha"', '"Yes"'], {}, "share a line"),
        ("VSSR", (0, 0), ["A nod", '"Café"', '"Rope"'], {"Sequence": "No"}, "sequence check"),
    ],
)
def test_an_order_that_is_not_certain_is_rejected(task, run, events, changed, reason):
    checker = desk(lambda request: crew.checker(request, **changed))
    with pytest.raises(RejectedError, match=reason):
        check_for_task(checker, draft(task, run=run, events=events))


@pytest.mark.parametrize(
    ("task", "written", "shown"),
    [
        ("AFA", "Why in Scene 2?", "Why in 0.00s-10.00s?"),
        ("AFA", "Why in scenes 3-5?", "Why in 10.00s-40.00s?"),
        ("AFA", "From scene 3 to scene 4, why?", "From 10.00s-30.00s, why?"),
        ("AFA", "In scenes 2 and 5, why?", "In 0.00s-10.00s and 30.00s-40.00s, why?"),
        ("AFA", "In scene #3, 4 men do what?", "In 10.00s-20.00s, 4 men do what?"),
        ("AFA", 'Why does a man in his 30s say "at 5:30"?', None),
        ("CSA", "Which line explains scene 3?", "Considering the rest of the clip, which line"),
        ("SPL", 'Who, in a soft voice, says "in a soft voice"?', 'Who says "in a soft voice"?'),
        ("SPL", "Where is the man in red with an angry tone?", "Where is the man in red?"),
        ("SPER", "How does the man with a low voice sound?", None),
        ("PDP", "In scene 6, what will he do?", "Just after the clip ends, what will he do?"),
        ("PDP", "What will he do?", "Just after the clip ends, what will he do?"),
    ],
)
def test_a_question_is_reworded_for_a_viewer(task, written, shown):
    target = (6, 6) if task == "PDP" else None
    assert rewritten(draft(task, written, target=target)).question.startswith(shown or written)


@pytest.mark.parametrize(
    ("task", "fields", "reason"),
    [
        ("AFA", {"question": "Why at 31.5s?"}, "from the film's start: 31.5s"),
        ("AFA", {"answer": "As in the first scene"}, "from the film's start: first scene"),
        ("AFA", {"distractors": ["A", "B", "As in scene 7"]}, "outside the clip: scene 7"),
        ("AFA", {"distractors": ["A", "B", "so."]}, "Two options are the same"),
        ("AFA", {"distractors": ["A", "scene 3", "scenes 3-3"]}, "Two options are the same"),
        ("CSA", {}, "names no scene"),
    ],
)
def test_what_a_viewer_could_not_follow_is_rejected(task, fields, reason):
    with pytest.raises(RejectedError, match=reason):
        finish(draft(task, **{"distractors": ["A", "B", "C"]} | fields), 0, "writer")


def test_the_answers_place_is_seeded_and_even():
    def place(seed):
        item = finish(draft("AFA", distractors=["A", "B", "C"]), seed, "writer").item
        return item.options.index(item.answer)

    places = list(map(place, range(400)))
    assert places[:20] == list(map(place, range(20)))
    assert sorted(Counter(places)) == [0, 1, 2, 3]
    assert all(70 < count < 130 for count in Counter(places).values())
