from pathlib import Path

import pytest

from anchor_av import DataError
from anchor_av.formats.ratings import read_ratings


def read(text, encoding="utf-8"):
    Path("ratings.csv").write_bytes(text.encode(encoding))
    return read_ratings("ratings.csv")


@pytest.mark.parametrize("encoding", ["utf-8", "utf-8-sig", "utf-16", "cp1252"])
@pytest.mark.parametrize(
    "text",
    [
        "item,rater,facet,rating\n7,Zoë,correct,1\n7,Zoë,answer,4\n",
        "My ratings\r\n\r\nItem;Rater;Facet;Rating\r\n7; Zoë ;Correct;TRUE\r\n7;Zoë;Answer;4,0\r\n",
        "item\trater\tcorrect\tanswer\tdivergence\tnotes\n7\tZoë\tyes\t4/5\tN/A\tfine\n8\tZoë\n",
        '{"item": 7, "rater": "Zoë", "correct": true, "answer": 4.0, "divergence": null}\n' * 2,
    ],
)
def test_every_layout_reads_alike(text, encoding):
    assert [(r.item, r.rater, r.model, r.facet, r.value) for r in read(text, encoding)] == [
        ("7", "Zoë", None, "correct", 1),
        ("7", "Zoë", None, "answer", 4),
    ]


def test_a_rating_names_its_reply_and_its_line():
    (rating,) = read("item,model,condition,repeat,answer\n\nq,openai/m,blind,1.0,2\n")
    assert (rating.model, rating.condition, rating.repeat) == ("openai/m", "blind", 1)
    assert rating.line == 3


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("", "holds no ratings"),
        ("item,answer\nq,\n", "holds no ratings"),
        ("item,answer\nq,0\n", 'line 2: the rating for answer is "0". Write a whole number'),
        ("item,answer\nq,3.5\n", "whole number from 1 to 5"),
        ('{"item": "q", "answer": true}', "whole number from 1 to 5"),
        ("item,correct\nq,4\n", "Write yes or no"),
        ("item,facet,rating\nq,style,4\n", "Write one of: correct, answer"),
        ("item,rating\nq,4\n", "nothing says which facet"),
        ("item,facet\nq,answer\n", "no `rating`"),
        ("id,answer\nq,4\n", "no `item` column"),
        ("item,answer\n,4\n", "`item` is empty"),
        ("item,repeat,answer\nq,-1,4\n", "counting from 0"),
        ("item,answer,halucination\nq,4,2\n", "looks like `hallucination`"),
        ("item,answer\nq,4\nq,4\n", "line 3: answer of item .q. was already rated on line 2"),
        ("item,rater,answer\nq,a,4\nq,a,5\n", "already rated"),
    ],
)
def test_errors_give_the_cause_and_the_fix(text, message):
    with pytest.raises(DataError, match=f"ratings.csv.*{message}"):
        read(text)


def test_every_bad_row_is_listed_and_a_missing_column_once():
    for text, lines in {
        "item,answer\na,9\nb,4\nc,9\n": [2, 4],
        "id,answer\na,4\nb,4\n": [2],
    }.items():
        with pytest.raises(DataError) as raised:
            read(text)
        assert [problem.line for problem in raised.value.problems] == lines
