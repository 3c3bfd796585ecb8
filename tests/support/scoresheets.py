"""Results made from known outcomes, for tables that need thousands of replies."""

from anchor_av.benchmarks.registry import Registry
from anchor_av.core.items import Item
from anchor_av.core.results import Arm, RunInfo, Scorecard
from anchor_av.reporting.results import ModelResults, Results, Row
from anchor_av.running.store import RowKey

FAILED = Scorecard(status="failed", unscored={"correct": "call failed"})
UNPARSED = Scorecard(status="answered", unparsed=True, scores={"correct": 0})
RIGHT, WRONG = (Scorecard(status="answered", scores={"correct": value}) for value in (1, 0))


class Scoresheets:
    def __init__(self, protocol):
        self._protocol = protocol
        self._items = {}
        self._rows = {}

    def add(self, name, card, *, model="m", condition="full", repeat=0, group=0, size=4, **tags):
        if name not in self._items:
            options = tuple("wxyz"[:size])
            item = Item(id=name, media="a", question="?", options=options, answer="w", tags=tags)
            self._items[name] = item, len(self._items)
        key = RowKey(item=name, model=model, condition=condition, repeat=repeat)
        row = Row(key, "", *self._items[name], group, card, None)
        self._rows.setdefault((model, condition), []).append(row)

    def results(self, **arm):
        info = RunInfo(toolkit_version="", data="", protocol=self._protocol, prompts="", arms=())
        return Results(
            [
                ModelResults(
                    model if condition == "full" else f"{model} · {condition}",
                    model,
                    Arm(model=model, condition=condition, repeats=1, setup=None, **arm),
                    info,
                    Registry().protocol(self._protocol),
                    None,
                    [row for row in rows if row.card.has_cue],
                    [row for row in rows if not row.card.has_cue],
                )
                for (model, condition), rows in self._rows.items()
            ],
            [],
        )
