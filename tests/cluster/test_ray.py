"""What can be asked about Ray with none running, and the way in to the tests that need one."""

import importlib.util
import socket
import subprocess
import sys
from pathlib import Path

import pytest

from rigs import ray_cluster
from rigs.kafka_broker import jars
from streamw2v.cli.main import main
from streamw2v.cluster.ray_scheduler import head_address
from streamw2v.errors import UsageError
from tests.sources.kafka.reading import need_kafka
from tests.support import lacking


@pytest.mark.cluster
@pytest.mark.timeout(1200)
def test_on_a_real_cluster_in_a_network_of_its_own():
    need_kafka()
    if missing := ray_cluster.obstacle() or (not importlib.util.find_spec("ray") and "Ray"):
        lacking(missing)
    jars()  # while there is a network
    tests = [sys.executable, "-m", "pytest", Path(__file__).with_name("on_ray.py")]
    done = subprocess.run(ray_cluster.isolated(tests), capture_output=True, text=True)
    assert done.returncode == 0, done.stdout + done.stderr


def test_another_interface_means_that_the_rig_is_not_isolated(monkeypatch):
    monkeypatch.setenv(ray_cluster.INSIDE, "1")
    monkeypatch.setattr(socket, "if_nameindex", lambda: [(1, "lo")])
    assert ray_cluster.is_isolated()
    monkeypatch.setattr(socket, "if_nameindex", lambda: [(1, "lo"), (2, "eth0")])
    assert not ray_cluster.is_isolated()


@pytest.mark.parametrize(
    "address", ["", " ", "local", "LOCAL", "head", "head:0", "head:70000", "ray://head:10001"]
)
def test_only_the_address_of_a_head_is_taken(address, monkeypatch):
    with pytest.raises(UsageError, match=r"--ray must be.*starts no cluster"):
        head_address(address)
    monkeypatch.setenv("RAY_ADDRESS", address)
    assert head_address("[::1]:6379") == "[::1]:6379"
    if address:
        with pytest.raises(UsageError, match="RAY_ADDRESS must be"):
            head_address("auto")


def test_workers_need_a_cluster(tmp_path, caplog):
    assert main(["train", "--model", str(tmp_path), "--workers", "2", __file__]) == 2
    assert "--workers needs --ray" in caplog.text


def test_plain_training_imports_nothing_of_the_cluster(tmp_path):
    program = "import sys, streamw2v.cli.main as m; m.main(['train', '--replay', '0']); "
    program += "print(*sys.modules)"
    done = subprocess.run(
        [sys.executable, "-c", program], input="a b", text=True, capture_output=True, cwd=tmp_path
    )
    modules = set(done.stdout.split())
    assert "streamw2v.engine.run" in modules
    assert not modules & {"ray", "streamw2v.cluster"}
