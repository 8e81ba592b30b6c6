"""A real Ray cluster of several nodes on one machine, cut off from every network.

A Ray head asks cloud metadata addresses where it is, and runs code for whoever it lets in. So this
starts one only in a network namespace that has loopback alone. `isolated` makes such a namespace;
a broker, and all else that the cluster talks to, must be inside it too.
"""

import os
import shutil
import signal
import socket
import subprocess
import tempfile

# Ending the command ends every process in the namespace.
UNSHARE = ["unshare", "--net", "--pid", "--fork", "--kill-child", "--mount-proc"]
INSIDE = "STREAMW2V_ISOLATED"
OBJECT_STORE_BYTES = 1 << 30


def isolated(command):
    """The command line that runs `command` in new namespaces, which needs root."""
    # The shell stays as process 1, to reap the processes that are killed.
    script = f'ip link set lo up && {INSIDE}=1 "$@"; exit $?'
    return [*UNSHARE, "sh", "-c", script, "sh", *map(str, command)]


def is_isolated():
    return INSIDE in os.environ and [name for _, name in socket.if_nameindex()] == ["lo"]


def obstacle():
    """What `isolated` lacks on this machine, if anything."""
    for tool in ("unshare", "ip", "ps"):
        if not shutil.which(tool):
            return tool
    if subprocess.run(isolated(["true"]), capture_output=True).returncode:
        return "the right to make a network namespace"
    return None


class RayCluster:
    """A head with no CPUs, where the driver runs, and `nodes` more."""

    def __init__(self, nodes=2, cpus=2):
        self._wanted, self._cpus, self.nodes = nodes, cpus, []

    def __enter__(self):
        if not is_isolated():
            raise RuntimeError("Ray is started only where loopback is the only network interface.")
        self._folder = tempfile.TemporaryDirectory(prefix="ray-")  # short, for its sockets' paths
        os.environ |= {
            "RAY_USAGE_STATS_ENABLED": "0",
            "RAY_TMPDIR": self._folder.name,
            "RAY_AUTH_TOKEN": os.urandom(32).hex(),  # or Ray leaves one in the home directory
        }
        from ray.cluster_utils import Cluster

        self._cluster = Cluster()
        quick = {"health_check_initial_delay_ms": 0, "health_check_period_ms": 1000}
        self._add(0, include_dashboard=False, _system_config=quick)
        self.address = self._cluster.gcs_address
        for _ in range(self._wanted):
            self.add_node()
        return self

    def __exit__(self, *_):
        self._cluster.shutdown()
        self._folder.cleanup()

    def add_node(self):
        self.nodes.append(self._add(self._cpus))

    def kill_node(self, node):
        """With its workers, and with no warning."""
        doomed = self.workers(node)
        self.nodes.remove(node)
        self._cluster.remove_node(node, allow_graceful=False)
        for pid in doomed:
            if pid in self.workers():
                os.kill(pid, signal.SIGKILL)

    def workers(self, node=None):
        """The process ids of the product's workers, on one node or on all."""
        listing = subprocess.check_output(["ps", "-eo", "pid=,ppid=,args="], text=True)
        rows = [line.split(None, 2) for line in listing.splitlines()]
        raylet = node and node.all_processes["raylet"][0].process.pid
        own = [row for row in rows if row[2].startswith("ray::TrainingWorker")]
        return [int(pid) for pid, parent, _ in own if raylet in (None, int(parent))]

    def _add(self, cpus, **more):
        return self._cluster.add_node(num_cpus=cpus, object_store_memory=OBJECT_STORE_BYTES, **more)
