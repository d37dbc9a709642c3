"""Start a Ray cluster of one node on loopback, print its address, and stop when input ends."""

import sys

from ray._private.node import Node
from ray._private.parameter import RayParams


class LoopbackNode(Node):
    def start_api_server(self, **options):
        """Even with the dashboard and usage statistics off, it asks clouds' metadata servers."""


node = LoopbackNode(
    RayParams(
        node_ip_address="127.0.0.1",
        num_cpus=1,
        num_gpus=0,
        resources={"TPU": 0},  # looking one up would also ask a metadata server
        object_store_memory=80 << 20,
        include_dashboard=False,
        include_log_monitor=False,
        no_monitor=True,
        min_worker_port=0,
        max_worker_port=0,
        temp_dir=sys.argv[1],
    ),
    head=True,
)
print(node.gcs_address, flush=True)
sys.stdin.read()
