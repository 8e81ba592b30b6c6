"""Kills the workers, the nodes and the driver of a run on a real Ray cluster."""

import os
import random
import signal
import time
from itertools import cycle

from rigs.crashing import Trainer, run
from rigs.services import wait_for

VICTIMS = ("worker", "driver", "worker", "node", "workers")


def crash_repeatedly(cluster, broker, topic, model, lines, kills, seed=0):
    """Feeds `lines` to four partitions in shares, with a kill after each. Returns the victims."""
    rng, victims, trainer = random.Random(seed), [], None
    options = ["--ray", cluster.address, "--workers", 3, "--threads", 1]
    options += ["--kafka", broker.address, "--topic", topic, "--group", topic]
    broker.create(topic, 4)
    try:
        for number, victim in zip(range(kills), cycle(VICTIMS)):
            trainer = trainer or Trainer(model, *options, every="3s")
            share, saved = lines[number::kills], trainer.records_saved()
            broker.send(topic, share[::2], range(4))
            trainer.wait_until(lambda: trainer.records_saved() > saved)  # noqa: B023
            trainer.wait_until(lambda: len(cluster.workers()) == 3)
            broker.send(topic, share[1::2], range(4))
            time.sleep(rng.uniform(0, 1))
            if victim == "driver":
                trainer = trainer.__exit__()
                wait_for(lambda: not cluster.workers())
            elif victim == "node":
                cluster.kill_node(max(cluster.nodes, key=lambda node: len(cluster.workers(node))))
                cluster.add_node()
            else:
                for pid in rng.sample(cluster.workers(), 1 if victim == "worker" else 3):
                    os.kill(pid, signal.SIGKILL)
            victims.append(victim)
    finally:
        if trainer:
            trainer.__exit__()
    run("train", "--model", model, *options, "--until-end")
    return victims
