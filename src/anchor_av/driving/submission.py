"""`anchor drive submit`: write a run's trajectories as the file that Waymo's challenge takes."""

import gzip
import io
import re
import tarfile
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Literal, get_args

import numpy as np

from anchor_av.core.errors import SetupError
from anchor_av.driving.data.documents import Fields
from anchor_av.driving.data.layout import read_frame_names
from anchor_av.driving.evaluation.runs import read_trajectories
from anchor_av.driving.records import FUTURE_STEPS
from anchor_av.extras import require
from anchor_av.files import replacing
from anchor_av.formats.values import shown
from anchor_av.scoring.intervals import Floats

Missing = Literal["refuse", "omit", "zeros"]

_E2ED_SUBMISSION = 1
_FRAMES_PER_PART = 10_000
_SUFFIX = ".tar.gz"
# By option: the form that its value must have, and how to say so.
_FORMS = {
    "account": (r"[^@\s]+@[^@\s]+\.[^@\s]+", "the e-mail address that is registered with Waymo"),
    "method": (r".+", "a name for the method"),
    "parameters": (r"[1-9][0-9]*[KMBT]", "a whole number and K, M, B or T, such as 256M"),
    "link": (r"(https?://\S+)?", "a web address, or nothing"),
}


@dataclass(frozen=True)
class Submitted:
    path: Path
    # The trajectories in the file.
    frames: int
    # The frames for which the model gave none.
    missing: tuple[str, ...]


def submit(
    run: str | Path,
    out: str | Path,
    *,
    account: str,
    method: str,
    parameters: str,
    public_models: Sequence[str],
    authors: Sequence[str] = (),
    affiliation: str = "",
    description: str = "",
    link: str = "",
    model: str | None = None,
    frames: str | Path | None = None,
    missing: Missing = "refuse",
) -> Submitted:
    """Write a submission to the WOD-E2E challenge. Nothing is uploaded.

    Args:
        run: A folder that `predict` made.
        out: The file, whose name ends in `.tar.gz`.
        account: The e-mail address that is registered with Waymo.
        method: The method's name on the leaderboard.
        parameters: The model's size, such as `8B`.
        public_models: The public models that it was pretrained from; empty if there are none.
        model: Which of the run's models, if it has several.
        frames: A file that names the frames to submit, as for `predict`; by default all.
        missing: For a frame without a trajectory: stop, leave it out, or submit standing still.

    Raises:
        SetupError: The metadata or `frames` is not valid, or a missing trajectory is refused.
        StoreError: `run` is not a scored driving run.
        DataError: `out` cannot be written.
    """
    given = _validate_metadata(
        {"account": account, "method": method, "parameters": parameters, "link": link}
    )
    if not str(out).endswith(_SUFFIX):
        raise SetupError(f"{out} would be an archive. Give it a name that ends in {_SUFFIX}.")
    if missing not in get_args(Missing):
        raise SetupError(f"--missing is {missing!r}. Choose: {', '.join(get_args(Missing))}.")
    require("Writing a submission", "driving", "google.protobuf")
    metadata = {
        "submission_type": _E2ED_SUBMISSION,
        "account_name": given["account"],
        "unique_method_name": given["method"],
        "authors": _names(authors, "--author"),
        "affiliation": affiliation,
        "description": description,
        "method_link": given["link"],
        "uses_public_model_pretraining": bool(public_models),
        "public_model_names": _names(public_models, "--public-model"),
        "num_model_parameters": given["parameters"],
    }
    predicted = read_trajectories(run, model)
    wanted = read_frame_names(Path(frames)) if frames else list(predicted)
    chosen, absent = _select_trajectories(wanted, predicted, missing)
    _write_archive(Path(out), metadata, chosen)
    return Submitted(Path(out), len(chosen), absent)


def _validate_metadata(given: Mapping[str, str]) -> dict[str, str]:
    """Return the metadata, tidied. Raises `SetupError` with every value that is not valid."""
    values = {option: str(value).strip() for option, value in given.items()}
    values["parameters"] = values["parameters"].upper()
    faults = [
        f"--{option} is {shown(given[option])}. Give {wanted}."
        for option, (form, wanted) in _FORMS.items()
        if not re.fullmatch(form, values[option])
    ]
    if faults:
        raise SetupError("\n".join(faults))
    return values


def _names(given: Sequence[str], option: str) -> list[str]:
    names = [name.strip() for name in ([given] if isinstance(given, str) else given)]
    if "" in names:
        raise SetupError(f"{option} is empty. Give a name.")
    return names


def _select_trajectories(
    wanted: Sequence[str], predicted: Mapping[str, Floats | None], missing: Missing
) -> tuple[dict[str, Floats], tuple[str, ...]]:
    """Return the trajectories to submit, and the names of the frames that have none."""
    usable = {name: points for name in wanted if (points := predicted.get(name)) is not None}
    absent = tuple(name for name in wanted if name not in usable)
    if not usable:
        raise SetupError(f"The run has no trajectory for any of the {len(wanted)} frames.")
    if absent and missing == "refuse":
        raise SetupError(
            f"There is no trajectory for {len(absent)} of {len(wanted)} frames, such as "
            f"{absent[0]}. Predict them, or give --missing omit or --missing zeros."
        )
    zeros = np.zeros((FUTURE_STEPS, 2))
    return usable | dict.fromkeys(absent if missing == "zeros" else (), zeros), absent


def _write_archive(path: Path, metadata: Fields, trajectories: Mapping[str, Floats]) -> None:
    """Write the archive. It holds no dates, so one run always gives the same bytes."""
    from anchor_av.driving.data.waymo import message_class

    folder, pairs = (
        path.name.removesuffix(_SUFFIX).strip(".") or "submission",
        list(trajectories.items()),
    )
    with (
        replacing(path) as file,
        gzip.GzipFile("", "wb", fileobj=file, mtime=0) as packed,
        tarfile.open(fileobj=packed, mode="w") as archive,
    ):
        for number, start in enumerate(range(0, len(pairs), _FRAMES_PER_PART)):
            predictions = [
                {
                    "frame_name": name,
                    "trajectory": {"pos_x": xy[:, 0].tolist(), "pos_y": xy[:, 1].tolist()},
                }
                for name, xy in pairs[start : start + _FRAMES_PER_PART]
            ]
            message = message_class("E2EDChallengeSubmission")(predictions=predictions, **metadata)
            part, entry = message.SerializeToString(), tarfile.TarInfo(f"{folder}/part{number}")
            entry.size = len(part)
            archive.addfile(entry, io.BytesIO(part))
