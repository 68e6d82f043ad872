"""A further node of a loopback cluster, made as `ray.cluster_utils` makes them.

`ray start --address` insists on the machine's network address.
"""

import signal
import sys

from ray._private.node import Node
from ray._private.parameter import RayParams

settings = RayParams(
    gcs_address=sys.argv[1],
    num_cpus=1,
    num_gpus=0,
    object_store_memory=200_000_000,
    node_manager_port=0,
    min_worker_port=0,
    max_worker_port=0,
    dashboard_agent_listen_port=None,
    include_log_monitor=False,
)
node = Node(settings, head=False)
print("Ray runtime started")
signal.pause()
