"""A real Ray cluster on loopback. Each node is a process of ours, with a cache of its own."""

import os
import subprocess
import sys
from contextlib import suppress
from pathlib import Path

import psutil


class Machine:
    """A node with one CPU and one pretended GPU. It is the head unless it has an `address`."""

    def __init__(self, cache, address=""):
        self.cache = cache
        self._process = subprocess.Popen(
            [sys.executable, __file__, address],
            stdin=subprocess.PIPE,
            stdout=subprocess.PIPE,
            text=True,
            env={k: v for k, v in os.environ.items() if k != "CUDA_VISIBLE_DEVICES"}
            | {"ANCHOR_CACHE": str(cache), "HF_HUB_OFFLINE": "1", "PYTHONSAFEPATH": "1"},
        )
        self.address, self.id = self._process.stdout.readline().split()

    @property
    def alive(self):
        return self._process.poll() is None

    def actors(self, kind=("Decoder", "Host")):
        """The processes of the living actors."""
        return [p for p in descendants(self._process.pid) if _title(p).startswith(kind)]

    def videos(self):
        """The names under which it has kept an index: one for each video that it has decoded."""
        return {path.name for path in Path(self.cache).glob("*/indexes/*/*")}

    def kill(self):
        if self.alive:
            for process in descendants(self._process.pid):
                with suppress(psutil.NoSuchProcess):
                    process.kill()
            self._process.kill()
            self._process.communicate()


def descendants(pid):
    return psutil.Process(pid).children(recursive=True)


def is_running(process):
    with suppress(psutil.NoSuchProcess):
        return process.is_running() and process.status() != psutil.STATUS_ZOMBIE
    return False


def _title(process):
    with suppress(psutil.Error):
        return "".join(process.cmdline()).removeprefix("ray::")
    return ""


def _serve(address):
    from ray._private.node import Node
    from ray._private.parameter import RayParams

    from anchor_av.running.cluster.connection import kept_to_itself

    with kept_to_itself():
        settings = RayParams(
            gcs_address=address or None,
            node_ip_address="127.0.0.1",
            num_cpus=1,
            num_gpus=1,
            resources={"TPU": 0},
            object_store_memory=80 * 2**20,
            include_dashboard=False,
            include_log_monitor=False,
            no_monitor=True,
            node_manager_port=0,
            min_worker_port=0,
            max_worker_port=0,
        )
        node = Node(settings, head=not address)
        print(node.gcs_address, node.node_id, flush=True)
        # Ends when the tests do, however they end.
        sys.stdin.read()


if __name__ == "__main__":
    _serve(sys.argv[1])
