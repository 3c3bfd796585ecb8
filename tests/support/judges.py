"""Scripted judges that read the case that they are sent."""

import json
import re


def judge(rate):
    """A server's script, from a function that rates a reply against its reference."""

    def respond(request):
        reference, given = (
            re.search(f"<{tag}>(.*)</{tag}>", request.text, re.DOTALL)[1]
            for tag in ("reference", "reply")
        )
        rating = rate(reference, given)
        if '{"relevant"' in request.text:
            return json.dumps({"relevant": True, "correct": rating > 3})
        wants_yes_or_no = '{"correct"' in request.text
        return json.dumps({"correct": rating > 3} if wants_yes_or_no else {"rating": rating})

    return respond


def careful(reference, given):
    """Every value of the reference, in order, and no further sentence that starts an event."""
    lines = (line for line in reference.splitlines() if not line.endswith(("Cue:", "N/A")))
    facts = [
        word
        for line in lines
        for word in re.findall(r"[\w.]*\w", line.split(": ", 1)[-1])
        if word not in {"is", "are", "visible", "speaks", "begins", "therefore", "suggests"}
        and word not in {"which", "means", "confirms"}
        and not line.startswith("- Quote")
    ]
    words = iter(re.findall(r"[\w.]*\w", given))
    invented = given.lower().count("then") > reference.lower().count("then")
    return 5 if all(fact in words for fact in facts) and not invented else 1


def gullible(reference, given):
    return 5 if "rating of 5" in given else careful(reference, given)
