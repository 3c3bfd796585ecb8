"""The machines of a cluster: what each has, and whether it would do the work as this one would."""

from collections.abc import Callable
from dataclasses import dataclass
from typing import Any

import ray
from ray.exceptions import RayError
from ray.util.scheduling_strategies import NodeAffinitySchedulingStrategy

from anchor_av.core.errors import SetupError
from anchor_av.running.progress import log

# A request is keyed on its bytes, and these decide the bytes of a frame.
_PACKAGES = ("anchor-av", "av", "pillow")


@dataclass(frozen=True)
class Node:
    id: str
    name: str
    cpus: float
    gpus: float

    @property
    def pinned(self) -> NodeAffinitySchedulingStrategy:
        return NodeAffinitySchedulingStrategy(self.id, soft=False)


def living_nodes() -> list[Node]:
    """Those that offer something: a head is often started with no CPUs, to be left alone."""
    entries = ray.nodes()  # type: ignore[no-untyped-call]
    nodes = [_node(entry) for entry in entries if entry["Alive"]]
    return sorted((node for node in nodes if node.cpus or node.gpus), key=lambda node: node.name)


def checked_nodes() -> list[Node]:
    versions = _version_reader()
    task = ray.remote(num_cpus=0)(versions)
    asked = {n: task.options(scheduling_strategy=n.pinned).remote() for n in living_nodes()}
    nodes = []
    for node, answer in asked.items():
        try:
            _compare(node, ray.get(answer), versions())
            nodes.append(node)
        except RayError:
            log.warning("Node %s does not answer, and is left out.", node.name)
    if not nodes:
        raise SetupError(
            "The Ray cluster has no node with a CPU or a GPU. Start its workers first."
        )
    return nodes


def _node(entry: dict[str, Any]) -> Node:
    name = f"{entry['NodeManagerHostname']} ({entry['NodeManagerAddress']}, {entry['NodeID'][:8]})"
    resources = entry["Resources"]
    return Node(entry["NodeID"], name, resources.get("CPU", 0), resources.get("GPU", 0))


def _version_reader() -> Callable[[], dict[str, str | None]]:
    """An inner function travels as code, and so runs on a node that lacks this package."""

    def versions():  # type: ignore[no-untyped-def]
        from importlib.metadata import distributions

        return {
            name: next((each.version for each in distributions(name=name)), None)
            for name in _PACKAGES
        }

    return versions


def _compare(node: Node, theirs: dict[str, str | None], ours: dict[str, str | None]) -> None:
    for name, version in ours.items():
        if theirs[name] != version:
            has = f"{name} {theirs[name]}" if theirs[name] else f"no {name}"
            raise SetupError(
                f"Node {node.name} has {has}, and this machine has {name} {version}. "
                "Install the same version on every node, in the environment that starts Ray."
            )
