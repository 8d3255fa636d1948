"""A real Ray cluster of two nodes on loopback, for benchmarks and tests."""

import os
from contextlib import contextmanager

# Everything stays on this machine, and nothing is reported anywhere.
SETTINGS = {"RAY_USAGE_STATS_ENABLED": "0", "RAY_ENABLE_WINDOWS_OR_OSX_CLUSTER": "0", "GLOO_SOCKET_IFNAME": "lo"}


@contextmanager
def two_nodes():
    """Gives the cluster, whose `address` is for --cluster."""
    os.environ.update(SETTINGS)
    from ray.cluster_utils import Cluster

    node = {"num_cpus": 1, "node_ip_address": "127.0.0.1", "object_store_memory": 200 * 2**20}
    cluster = Cluster(initialize_head=True, head_node_args=node | {"include_dashboard": False})
    try:
        cluster.add_node(**node)
        yield cluster
    finally:
        cluster.shutdown()
