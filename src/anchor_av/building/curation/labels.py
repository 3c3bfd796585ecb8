"""Having a model place each item in ANCHOR's taxonomy, from its text."""

import re
from collections.abc import Iterable

from anchor_av.building.replies import last_values
from anchor_av.building.workshop import Workshop
from anchor_av.core.forms import Fixed, Form, Pick
from anchor_av.core.items import Item
from anchor_av.core.requests import Reply, Request
from anchor_av.core.taxonomy import CATEGORIES, CATEGORY_TAG, DOMAIN_TAG, DOMAINS
from anchor_av.models.base import Model
from anchor_av.running.prompts import Prompts

_FORM: Form = (
    Fixed("Category:"),
    Pick(tuple(f" {name}" for name in CATEGORIES)),
    Fixed("\nDomain:"),
    Pick(tuple(f" {name}" for name in DOMAINS)),
)
_MOST_DESCRIPTIONS = 8


def labels_of(item: Item, model: Model, workshop: Workshop) -> dict[str, str]:
    """The item's category and domain, as tags."""
    return workshop.ask(model, label_request(item, model, workshop.prompts), read_labels)


def label_request(item: Item, model: Model, prompts: Prompts) -> Request:
    descriptions = [step.description for step in item.reference if step.description]
    prompt = prompts.render(
        "curate-labels",
        categories=CATEGORIES,
        domains=DOMAINS,
        question=item.question,
        answer=item.answer or "",
        descriptions=descriptions[:_MOST_DESCRIPTIONS],
    )
    return Request((prompt,), _FORM if model.profile.fills_forms else ())


def read_labels(reply: Reply) -> dict[str, str] | None:
    fields = last_values(reply.text) if reply.status == "answered" else {}
    category = _named(fields.get(CATEGORY_TAG, ""), CATEGORIES)
    domain = _named(fields.get(DOMAIN_TAG, ""), DOMAINS)
    return {CATEGORY_TAG: category, DOMAIN_TAG: domain} if category and domain else None


def _named(value: str, names: Iterable[str]) -> str | None:
    return next((name for name in names if _words(name) == _words(value)), None)


def _words(text: str) -> str:
    return " ".join(word for word in re.findall("[a-z]+", text.lower()) if word != "and")
