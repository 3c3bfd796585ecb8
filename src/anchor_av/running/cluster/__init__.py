"""Decoding and local models on a Ray cluster. All else, the store included, stays in this process.

Ray is imported only when a cluster is opened.
"""

from typing import TYPE_CHECKING

from anchor_av.core.errors import SetupError
from anchor_av.extras import require

if TYPE_CHECKING:
    from anchor_av.running.cluster.services import Cluster

# Each worker is a process with its own copy of the weights.
_SMALLEST_SHARE = 0.05


def open_cluster(address: str | None, gpus_per_worker: float | None) -> "Cluster | None":
    """Return None, if there is no address."""
    if address is None:
        if gpus_per_worker is not None:
            raise SetupError("`gpus_per_worker` needs a cluster. Add --ray ADDRESS or --ray local.")
        return None
    gpus = float(gpus_per_worker or 0)
    if not (_SMALLEST_SHARE <= gpus < 1 or (gpus >= 0 and gpus.is_integer())):
        raise SetupError(
            f"`gpus_per_worker` must be 0, a fraction from {_SMALLEST_SHARE} to 1, "
            f"or a whole number, not {gpus:g}."
        )
    require("Running on a cluster", "ray", "ray")
    from anchor_av.running.cluster.services import Cluster

    return Cluster(address.strip(), gpus_per_worker)
