"""Connect to a Ray cluster or start a private one, and check its machines."""

import logging
import os
import signal
import socket
import threading
from collections.abc import Callable, Iterator
from contextlib import ExitStack, contextmanager
from dataclasses import dataclass
from typing import Any
from unittest.mock import patch
from urllib.parse import urlsplit

import ray
from ray._private import ray_constants, services, worker
from ray._private.node import Node
from ray.exceptions import RayError
from ray.util.scheduling_strategies import NodeAffinitySchedulingStrategy

from anchor_av.core.errors import SetupError
from anchor_av.running.progress import log

_REACH_SECONDS = 5
_OBJECT_STORE_BYTES = 2**30
# How an HTTP/2 client begins: a fixed line and an empty SETTINGS frame. A server answers in kind.
_SETTINGS = b"\x04"
_GREETING = b"PRI * HTTP/2.0\r\n\r\nSM\r\n\r\n" + bytes(3) + _SETTINGS + bytes(5)
_HOW = "Give the HOST:PORT that `ray start --head` printed, `auto`, or `local`."
_QUIET: dict[str, Any] = {"logging_level": logging.ERROR, "log_to_driver": False}


@contextmanager
def connected(address: str) -> Iterator[None]:
    # A Ray that the program had initialised is used as it is, and left running.
    if ray.is_initialized():
        log.info("Using the Ray cluster that this program is already connected to.")
        yield
        return
    with ExitStack() as stack:
        handler = signal.getsignal(signal.SIGTERM)
        if handler is not None and threading.current_thread() is threading.main_thread():
            # Ray sets its own and never takes it back.
            stack.callback(signal.signal, signal.SIGTERM, handler)
        # Whatever its log level, Ray reports a lost worker at length, on standard output.
        stack.enter_context(patch.object(worker, "_worker_logs_enabled", False))
        stack.callback(ray.shutdown, wait_for_processes=True)
        with kept_to_itself():
            _start() if address == "local" else _join(address)
        yield


@contextmanager
def kept_to_itself() -> Iterator[None]:
    """Turn off, for a Ray started or joined in this block, all that would reach out unasked.

    Ray has no public switch for most of it. Should a name here vanish, nothing starts.
    """
    quiet = {"RAY_USAGE_STATS_ENABLED": "0", ray_constants.ENABLE_RAY_CLUSTERS_ENV_VAR: "0"}
    with (
        patch.dict(os.environ, quiet),
        # Else even 127.0.0.1 is swapped for the interface that leads to a public name server.
        patch.object(ray_constants, "ENABLE_RAY_CLUSTER", False),
        # Under `uv run`, the working folder would be copied to every node, with any keys in it.
        patch.object(ray_constants, "RAY_ENABLE_UV_RUN_RUNTIME_ENV", False),
        # With the dashboard and usage reports both off, this still asks three clouds for metadata.
        patch.object(Node, "start_api_server", lambda *_, **__: None),
    ):
        yield


def _start() -> None:
    try:
        ray.init(
            "local",
            _node_ip_address="127.0.0.1",
            include_dashboard=False,
            # TPUs are described by a metadata server.
            resources={"TPU": 0},
            object_store_memory=_OBJECT_STORE_BYTES,
            **_QUIET,
        )
    except Exception as error:
        raise SetupError(f"Ray could not be started on this machine. {error}") from error


def _join(address: str) -> None:
    if address == "auto":
        try:
            address = services.canonicalize_bootstrap_address(address) or address
        except (ConnectionError, ValueError) as error:
            raise SetupError(f"No Ray cluster was found on this machine. {_HOW}") from error
    _greet(address)
    try:
        ray.init(address, **_QUIET)
    except Exception as error:
        raise SetupError(
            f"The Ray cluster at {address} could not be joined. Run this command on one of its "
            f"nodes, with the same Ray, Python and token. {error.__cause__ or error}"
        ) from error


def _greet(address: str) -> None:
    # Left to itself, Ray tries a wrong address for many minutes.
    try:
        with socket.create_connection(_host_and_port(address), _REACH_SECONDS) as line:
            if os.environ.get("RAY_USE_TLS", "0").lower() in ("1", "true"):
                return
            line.sendall(_GREETING)
            with line.makefile("rb") as answer:
                if answer.read(4)[3:] != _SETTINGS:
                    raise OSError("something else is listening there")
    except (OSError, UnicodeError) as error:
        why = getattr(error, "strerror", None) or error
        raise SetupError(f"No Ray cluster answers at {address} ({why}). {_HOW}") from error


def _host_and_port(address: str) -> tuple[str, int]:
    try:
        parts = urlsplit(f"//{address}")
        if parts.netloc == address and parts.hostname and parts.port:
            return parts.hostname, parts.port
    except ValueError:
        pass
    raise SetupError(f"{address!r} is not the address of a Ray cluster. {_HOW}")


# A request is keyed on its bytes, and these decide the bytes of a frame.
_PACKAGES = ("anchor-av", "av", "pillow")


@dataclass(frozen=True)
class ClusterNode:
    id: str
    name: str
    cpus: float
    gpus: float

    @property
    def pinned(self) -> NodeAffinitySchedulingStrategy:
        return NodeAffinitySchedulingStrategy(self.id, soft=False)


def living_nodes() -> list[ClusterNode]:
    """Return those that offer something: a head is often started with no CPUs, to be left alone."""
    entries = ray.nodes()  # type: ignore[no-untyped-call]
    nodes = [_node(entry) for entry in entries if entry["Alive"]]
    return sorted((node for node in nodes if node.cpus or node.gpus), key=lambda node: node.name)


def checked_nodes() -> list[ClusterNode]:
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


def _node(entry: dict[str, Any]) -> ClusterNode:
    name = f"{entry['NodeManagerHostname']} ({entry['NodeManagerAddress']}, {entry['NodeID'][:8]})"
    resources = entry["Resources"]
    return ClusterNode(entry["NodeID"], name, resources.get("CPU", 0), resources.get("GPU", 0))


def _version_reader() -> Callable[[], dict[str, str | None]]:
    # An inner function travels as code, and so runs on a node that lacks this package.

    def versions():  # type: ignore[no-untyped-def]
        from importlib.metadata import distributions

        return {
            name: next((each.version for each in distributions(name=name)), None)
            for name in _PACKAGES
        }

    return versions


def _compare(node: ClusterNode, theirs: dict[str, str | None], ours: dict[str, str | None]) -> None:
    for name, version in ours.items():
        if theirs[name] != version:
            has = f"{name} {theirs[name]}" if theirs[name] else f"no {name}"
            raise SetupError(
                f"Node {node.name} has {has}, and this machine has {name} {version}. "
                "Install the same version on every node, in the environment that starts Ray."
            )
