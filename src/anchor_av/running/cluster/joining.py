"""One command's use of a cluster."""

from collections.abc import Mapping
from contextlib import ExitStack

from anchor_av.models.base import Model, ModelConfig
from anchor_av.models.registry import Role
from anchor_av.running.cluster.connection import connected
from anchor_av.running.cluster.footage import ClusterFootage
from anchor_av.running.cluster.hosting import Hosts, host_seats
from anchor_av.running.cluster.nodes import checked_nodes
from anchor_av.running.progress import log


class Cluster:
    """`close` ends every actor, and with them the models that were opened here."""

    def __init__(self, address: str, gpus_per_worker: float | None) -> None:
        with ExitStack() as stack:
            stack.enter_context(connected(address))
            nodes = checked_nodes()
            self.footage = ClusterFootage(nodes)
            stack.callback(self.footage.close)
            self._hosts = Hosts(host_seats(nodes, gpus_per_worker), self.footage.node_of)
            stack.callback(self._hosts.close)
            log.info("Ray nodes: %d. Workers for local models: %d.", len(nodes), self._hosts.count)
            self._stack = stack.pop_all()

    def open_model(
        self, name: str, config: ModelConfig, role: Role, overrides: Mapping[str, object]
    ) -> Model:
        return self._hosts.open(name, config, role, overrides)

    def close(self) -> None:
        self._stack.close()
