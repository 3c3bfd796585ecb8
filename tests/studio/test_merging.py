"""Two people's changes to the steps of one item."""

from playwright.sync_api import expect

from support.editing import edit, press, says, stored
from support.studio import Caller, serving, write_records

# Base, mine, theirs; the result if mine wins, and if theirs does. A capital is an edited step.
CASES = [
    ("abc", "Abc", "aBc", "ABc", "ABc"),
    ("abc", "abC", "xabc", "xabC", "xabC"),
    ("abc", "bc", "aBc", "Bc", "Bc"),
    ("abc", "ac", "aC", "ac", "aC"),
    ("abc", "Abc", "AbC", "AbC", "AbC"),
    ("ab", "abx", "aby", "abyx", "abxy"),
    ("ab", "abx", "Abx", "Abx", "Abx"),
    ("abc", "bca", "aBc", "Bca", "Bca"),
    ("abc", "AbC", "xBc", "ABC", "xBC"),
    ("abc", "aBc", "ac", "aBc", "ac"),
    ("abc", "bca", "Abc", "bca", "Abc"),
    ("abc", "bca", "bc", "bca", "bc"),
    ("", "x", "y", "yx", "xy"),
]
MERGE = """async (cases) => {
  const { merge } = await import("/static/draft/merge.js");
  const item = (text) => ({ reference: [...text].map((description) => ({ description })) });
  const text = ({ document }) => document.reference.map((step) => step.description).join("");
  return cases.map((each) => {
    const [base, mine, theirs] = each.map(item);
    const [one, other] = [merge(base, mine, theirs), merge(base, theirs, mine)];
    return [text(one), text(other), one.clashes.length, other.clashes.length];
  });
}"""


def steps(*texts):
    return [{"cue": "logic", "description": text} for text in texts]


def told(studio):
    return [step["description"] for step in stored(studio)["reference"]]


def test_steps_are_joined_and_nothing_is_dropped_without_asking(clip, visit):
    with serving(write_records([{}])) as studio:
        found = visit(studio.url).evaluate(MERGE, [case[:3] for case in CASES])
    for (*_, mine, theirs), (one, other, *clashes) in zip(CASES, found, strict=True):
        assert (one, other) == (mine, theirs)
        assert clashes == [int(sorted(mine) != sorted(theirs))] * 2


def test_typing_stays_in_its_step_and_a_choice_keeps_the_other_steps(clip, visit):
    with serving(write_records([{"reference": steps("a", "b")}])) as studio:

        def colleague(change):
            with Caller(studio.url) as caller:
                caller.edit("q0", reference=change(stored(studio)["reference"]))

        page = edit(visit, studio)
        press(page, "ArrowDown", "f")
        colleague(lambda old: [old[0] | {"description": "new"}, *old])
        page.keyboard.type("1")
        expect(page.locator(".steps > li")).to_have_count(3)
        page.keyboard.type("2")
        says(page, "Saved")
        assert told(studio) == ["new", "a", "b12"]

        colleague(lambda old: [old[0] | {"description": "A"}, old[1], old[2] | {"analysis": "!"}])
        page.keyboard.type("3")
        says(page, "Conflict, not saved")
        expect(page.locator("dialog mark")).to_have_text(["b123", "b12", "!"])
        page.get_by_role("radio", name="Yours").check()
        page.get_by_role("button", name="Keep these").click()
        says(page, "Saved")
        assert told(studio) == ["A", "a", "b123"]
