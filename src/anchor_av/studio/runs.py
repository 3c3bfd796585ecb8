"""Open a run for people to look through, and to rate without knowing the model."""

import json
import re
from collections.abc import Iterator, Mapping
from functools import cached_property
from itertools import chain
from pathlib import Path
from typing import Any

from anchor_av.benchmarks.registry import Registry
from anchor_av.core.collector import collector_paused
from anchor_av.core.digests import digest
from anchor_av.core.results import Facet
from anchor_av.formats.locate import Finder, file_name
from anchor_av.formats.values import shown
from anchor_av.reporting.browsing import Browser, Listed, item_playback, reply_playback
from anchor_av.reporting.ratings import Given, RatedReply, RatingLog, by_reply_key, standing_ratings
from anchor_av.reporting.results import Results, read_results
from anchor_av.running.prompts import Prompts
from anchor_av.running.store import Store
from anchor_av.scoring.judges.cases import RATED_FACETS, judged_facets
from anchor_av.scoring.judges.verdicts import SCALE
from anchor_av.scoring.scores import SCORES
from anchor_av.studio.workspace.kind import RefusedError, UnknownError

# People rate a run's replies on the judges' three facets, not knowing whose they are. A person
# reads exactly the texts that a judge reads, against the same rubric.

_ANCHOR = re.compile(r"([1-5]): (.*)")


class BlindRating:
    """A run's replies in one shuffled order, the same for everyone so that people overlap."""

    def __init__(self, results: Results, log: RatingLog) -> None:
        self._results, self._log = results, log

    @cached_property
    def _replies(self) -> dict[str, RatedReply]:
        # The recipe never leaves the server, so an id cannot be traced back to a model.
        with collector_paused():
            found = {digest(r.row.key, r.row.response_key): r for r in _ratable(self._results)}
            return {name: found[name] for name in sorted(found)}

    def sheet(self, rater: str, position: int, *, unrated: bool) -> dict[str, Any]:
        """Return the reply at a position, from 0, or the next from there that `rater` has not
        finished.
        """
        names, replies = list(self._replies), list(self._replies.values())
        mine = by_reply_key(self._log.latest(rater))
        values = {
            place: _values(reply, mine[reply.row.key])
            for place, reply in enumerate(replies)
            if reply.row.key in mine
        }
        done = {place for place, given in values.items() if None not in given.values()}
        if unrated:
            onwards = chain(range(position, len(names)), range(min(position, len(names))))
            position = next((place for place in onwards if place not in done), len(names))
        sheet = {"total": len(names), "done": len(done), "position": min(position, len(names))}
        if position >= len(names):
            return {**sheet, "reply": None}
        cases = replies[position].cases
        facets = [
            {"facet": facet, "reference": case.reference, "reply": case.reply}
            | {"rating": values.get(position, {}).get(facet), "clock_origin": case.clock_origin}
            for facet, case in cases.items()
        ]
        question = next(iter(cases.values())).question
        return {**sheet, "reply": {"id": names[position], "question": question, "facets": facets}}

    def rate(self, rater: str, name: str, facet: Facet, value: int | None) -> None:
        """Keep a rating; None takes one back.

        Raises:
            RefusedError: There is no such reply, facet or rating.
        """
        if (reply := self._replies.get(name)) is None:
            raise RefusedError("The run no longer holds this reply. Load the page again.")
        if facet not in reply.subjects:
            raise RefusedError(f"This reply is not rated on {facet}.")
        if value is not None and value not in SCALE:
            raise RefusedError("A rating is a whole number from 1 to 5.")
        self._log.add(reply.row.key, rater, facet, value, reply.subjects[facet])

    def count(self) -> int:
        return len(self._log.latest())

    def raters(self) -> list[str]:
        return sorted({given.rater for given in self._log.latest()})

    def lines(self) -> Iterator[str]:
        """Yield the standing ratings, as the JSON Lines that `anchor report --ratings` reads."""
        for given in standing_ratings(self._results.systems, self._log.latest()):
            rated = {"rater": given.rater, "facet": given.facet, "rating": given.value}
            yield json.dumps({"version": 1, **given.key._asdict(), **rated, "at": given.at}) + "\n"


def rubrics() -> dict[Facet, dict[str, Any]]:
    """Return what the built-in prompts tell a judge about each facet, and what each
    rating means.
    """
    prompts, found = Prompts(), {}
    blank = {"question": "", "reference": "", "reply": "", "clock_origin": 0}
    for facet in RATED_FACETS:
        text = prompts.render(f"judge-{facet}", local=False, **blank)
        lines = next(part for part in text.split("\n\n") if part.startswith("Rate ")).splitlines()
        found[facet] = {
            "title": SCORES[facet].title,
            "task": " ".join(line for line in lines if not _ANCHOR.fullmatch(line)),
            "anchors": {m[1]: m[2] for line in lines if (m := _ANCHOR.fullmatch(line))},
        }
    return found


def _ratable(results: Results) -> Iterator[RatedReply]:
    """Yield the replies with text, to the items that a judge could rate them on."""
    for system in results.systems:
        protocol = system.protocol
        for row in system.rows if not protocol.scorer else ():
            facets = judged_facets(row.item, protocol.asks_evidence)
            if "tokens" in row.card.scores and set(facets) & set(RATED_FACETS):
                yield RatedReply(system, row)


def _values(reply: RatedReply, given: list[Given]) -> dict[Facet, int | None]:
    """Return one person's rating on each facet of a reply."""
    values = {each.facet: each.value for each in reply.standing(given)}
    return {facet: values.get(facet) for facet in reply.subjects}


class RunViewer:
    """Files that are no longer where the run found them are looked for under `media`, by name."""

    def __init__(self, store: Store, folder: Path, media: Path | None) -> None:
        self.info, places = store.info(), store.positions()
        with collector_paused():
            results = read_results([store], Registry().protocol_of)
            self.browser = Browser(results, sorted(places, key=places.__getitem__))
        self.rating = BlindRating(results, RatingLog(folder))
        self._finder = Finder(folder, media)
        self._files = {digest(path): path for path in {item.media for item in self.browser.items}}

    def find(self, key: str) -> Path | None:
        """Return the run's own media file with this key."""
        found = self._finder.find(self._files[key]).path if key in self._files else None
        return Path(found) if found else None

    def item(self, id: str, search: str, wanted: Mapping[str, str]) -> dict[str, Any]:
        """Return an item with all its replies in brief, and its neighbours under these filters."""
        replies = self._replies_to(id)
        item = replies[0].row.item
        key = digest(item.media)
        return {
            "item": item_playback(item),
            "file": file_name(item.media),
            "media": key if self.find(key) else None,
            "replies": [reply.summary() for reply in replies],
            **self.browser.neighbours(id, search, wanted),
        }

    def reply(self, id: str, place: int) -> dict[str, Any]:
        if place >= len(replies := self._replies_to(id)):
            raise UnknownError(f"The item {shown(id)} has no such reply. Choose from the list.")
        return reply_playback(replies[place])

    def _replies_to(self, id: str) -> list[Listed]:
        if replies := self.browser.replies_to(id):
            return replies
        raise UnknownError(f"The run has no item with the id {shown(id)}. Choose from the list.")
