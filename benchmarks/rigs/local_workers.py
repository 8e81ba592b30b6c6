"""The product's workers as threads of this process, with no Ray."""

import threading
from concurrent.futures import Future
from contextlib import nullcontext

from streamw2v.cluster.run import Job, Workers
from streamw2v.cluster.scheduler import WorkerLostError
from streamw2v.cluster.worker import ClusterWorker
from streamw2v.engine.engine import Engine
from streamw2v.engine.inputs import Input


class LocalHandle:
    def __init__(self, scheduler):
        self.scheduler, self.worker, self.is_lost = scheduler, ClusterWorker(), False
        self.number = None

    def call(self, method, *arguments):
        answer = Future()
        if method == "start":
            self.number = arguments[0].shard.share.number

        def run():
            try:
                self.scheduler.before(self, method, arguments)
                result = None if self.is_lost else getattr(self.worker, method)(*arguments)
                self.scheduler.after(self, method, result)
                if self.is_lost:
                    raise WorkerLostError("killed")
            except Exception as error:
                answer.set_exception(error)
            else:
                answer.set_result(result)

        threading.Thread(target=run, daemon=True).start()
        return answer

    def kill(self):
        self.is_lost = True
        self.worker.stop()


class LocalScheduler:
    """`before` and `after` see each call on its own thread. They may delay it, or kill."""

    def __init__(self, before=lambda *_: None, after=lambda *_: None):
        self.before, self.after = before, after

    def threads_for(self, workers):
        return 1

    def new_worker(self, workers, threads):
        return LocalHandle(self)

    def share(self, value):
        return value


def local_run(model, files, workers, scheduler=None, *, epochs=1, total_words=None, **input):
    """A run that is ready to execute. `model` may also be a saver."""
    saver = model if hasattr(model, "engine") else None
    job = Job(Input([*map(str, files)], **input), workers, None, epochs, total_words)
    engine = saver.engine if saver else Engine(model, 1)
    return Workers(job, nullcontext(scheduler or LocalScheduler())).run(engine, saver)
