"""Records in the native and ANCHOR formats, for tests of the readers."""


def native(**fields):
    return {"media": "a.mp4", "question": "Who?", **fields}


def qa(start=0, end=4, **fields):
    return {"start": start, "end": end, "question": "What moves?", "answer": "a cart", **fields}


def box(instance=0, **fields):
    corner_and_size = {"x": 64, "y": 68, "width": 256, "height": 68}
    return {"instance": instance, "labelId": "cart", **corner_and_size, **fields}


def vidat(*questions, boxes=None, src="/scr/someone/videos/bikes.mp4", **video):
    placeholders = {"fps": "fps", "frames": 0, "duration": 0, "height": 0, "width": 0}
    return {
        "version": "2.0.0",
        "annotation": {
            "video": {"src": src, **placeholders, **video},
            "objectAnnotationListMap": boxes or {},
            "regionAnnotationListMap": {"0": [{"instance": 0, "pointList": [{"x": 0, "y": 0}]}]},
            "actionAnnotationList": list(questions),
        },
    }


def said(dataset, severity):
    """The messages of one severity."""
    return [problem.message for problem in dataset.problems if problem.severity == severity]
