"""Read and write `panorama_geo_sam2_coco.json`, and assign its masks to a frame's elements."""

from collections.abc import Callable, Sequence
from typing import Any

import numpy as np

from anchor_av.core.geometry import Size
from anchor_av.driving.data.annotations import MASK_EXTRA, class_names, read_box
from anchor_av.driving.data.documents import FieldError, Fields, as_list, numbers, with_known_keys
from anchor_av.driving.data.masks import box_of
from anchor_av.driving.records import Annotation, Element, ElementMask, Xywh

_KEYS = ("categories", "annotations")
_ENTRY_KEYS = ("bbox", "category_id", "label", "segmentation")
# A mask's box may be this far from an element's, in L1, as a share of the element's w + h.
_JOIN_LIMIT = 0.5
_UNNAMED_COST = 0.1
_MAX_PAIRS = 1_000_000


def with_masks(
    annotation: Annotation, document: Fields, size: Size, warn: Callable[[str], None]
) -> Annotation:
    """Return the annotation with the file's masks, at most one for each element.

    Raises `FieldError`.
    """
    fields = with_known_keys(document, "the file", _KEYS)
    entries = [
        with_known_keys(entry, f"annotations[{index}]", _ENTRY_KEYS)
        for index, entry in enumerate(as_list(fields.get("annotations")))
    ]
    masks = [_mask(entry, f"annotations[{i}]", size) for i, entry in enumerate(entries)]
    boxes = {
        i: read_box(entry["bbox"], f"annotations[{i}].bbox") if entry.get("bbox") else box_of(mask)
        for i, (entry, mask) in enumerate(zip(entries, masks, strict=True))
        if mask
    }
    owners = _assign_masks(annotation.elements, boxes, [entry.get("label") for entry in entries])
    elements = list(annotation.elements)
    left = {key: value for key, value in fields.items() if key not in _KEYS}
    for index, entry in enumerate(entries):
        if (owner := owners.get(index)) is None:
            fault = "fits no element's box" if masks[index] else "is empty"
            warn(f"mask {index + 1} {fault}, and is not used.")
            left.setdefault("annotations", []).append(entry)
            continue
        others = {key: value for key, value in entry.items() if key not in _ENTRY_KEYS}
        extra = elements[owner].extra | ({MASK_EXTRA: others} if others else {})
        elements[owner] = elements[owner].model_copy(update={"mask": masks[index], "extra": extra})
    if as_list(fields.get("categories")) != _categories([], elements):
        left["categories"] = as_list(fields.get("categories"))
    extra = annotation.extra | ({MASK_EXTRA: left} if left else {})
    return annotation.model_copy(update={"elements": tuple(elements), "extra": extra})


def mask_document(annotation: Annotation) -> Fields:
    left = annotation.extra.get(MASK_EXTRA, {})
    categories = _categories(left.get("categories", []), annotation.elements)
    ids = {str(category.get("name")): category.get("id") for category in categories}
    entries = [
        {
            **element.extra.get(MASK_EXTRA, {}),
            "bbox": box_of(mask),
            "category_id": ids[element.category],
            "label": name,
            "segmentation": {"size": mask.size[::-1], "counts": mask.counts},
        }
        for element, name in zip(annotation.elements, class_names(annotation.elements), strict=True)
        if (mask := element.mask)
    ]
    return {**left, "categories": categories, "annotations": entries + left.get("annotations", [])}


def _categories(known: Sequence[Any], elements: Sequence[Element]) -> list[Fields]:
    categories = [category for category in known if isinstance(category, dict)]
    for element in elements:
        if element.mask and all(one.get("name") != element.category for one in categories):
            ids = [one["id"] for one in categories if isinstance(one.get("id"), int)]
            categories.append({"id": max(ids, default=0) + 1, "name": element.category})
    return categories


def _mask(entry: Fields, where: str, size: Size) -> ElementMask | None:
    where = f"{where}.segmentation"
    if isinstance(entry.get("segmentation"), list) and entry["segmentation"]:
        raise FieldError(f"`{where}` is a list of polygons. Convert it to run lengths (RLE).")
    rle = with_known_keys(entry.get("segmentation") or None, where, ("size", "counts"))
    if not rle:
        return None
    height, width = numbers(rle.get("size"), f"{where}.size", 2)
    if (width, height) != size:
        raise FieldError(
            f"`{where}.size` is [{height:g}, {width:g}], but the panorama's height and width are "
            f"[{size[1]}, {size[0]}]. Use the picture that the masks were drawn on."
        )
    raw = rle.get("counts")
    counts = _decode_counts(raw, where) if isinstance(raw, str) else numbers(raw, f"{where}.counts")
    if any(count < 0 or count % 1 for count in counts) or sum(counts) != width * height:
        raise FieldError(
            f"`{where}.counts` must be whole run lengths that add up to {size[0] * size[1]} "
            "pixels. Export the mask again."
        )
    return ElementMask(size=size, counts=tuple(map(int, counts))) if any(counts[1::2]) else None


def _decode_counts(text: str, where: str) -> Sequence[float]:
    """Decode COCO's compressed counts: five bits a letter, each run less the one two before it.

    pycocotools gives only pixels, which costs a whole picture a mask, and trusts the runs.
    """
    counts: list[int] = []
    value = shift = 0
    for letter in text.strip():
        code = ord(letter) - 48
        if not 0 <= code < 64 or shift > 40:
            raise FieldError(f"`{where}.counts` is not compressed RLE. Export the mask again.")
        value |= (code & 0x1F) << shift
        shift += 5
        if not code & 0x20:
            value -= (1 << shift) if code & 0x10 else 0
            counts.append(value + (counts[-2] if len(counts) > 2 else 0))
            value = shift = 0
    return counts


def _assign_masks(
    elements: Sequence[Element], boxes: dict[int, Xywh], labels: Sequence[Any]
) -> dict[int, int]:
    """Assign masks to elements, closest pairs first. Return each assigned mask's element."""
    if len(elements) * len(boxes) > _MAX_PAIRS:
        raise FieldError(f"has {len(boxes)} masks for {len(elements)} elements. A frame has few.")
    pairs = []
    for owner, (element, name) in enumerate(zip(elements, class_names(elements), strict=True)):
        for index, box in boxes.items():
            distance = float(np.abs(np.subtract(element.box, box)).sum())
            if labels[index] == name and _overlap(element.box, box):
                pairs.append((min(distance, 1.0), owner, index))
            elif distance <= _JOIN_LIMIT * (element.box[2] + element.box[3]):
                pairs.append((distance + _UNNAMED_COST, owner, index))
    owners: dict[int, int] = {}
    for _, owner, index in sorted(pairs):
        if index not in owners and owner not in owners.values():
            owners[index] = owner
    return owners


def _overlap(a: Xywh, b: Xywh) -> bool:
    return all(a[i] <= b[i] + b[i + 2] and b[i] <= a[i] + a[i + 2] for i in (0, 1))
