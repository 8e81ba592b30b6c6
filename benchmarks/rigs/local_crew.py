"""The product's workers as threads of this process, with no Ray."""

import threading
from concurrent.futures import Future
from contextlib import nullcontext

from streamw2v.cluster.crew import WorkerLostError
from streamw2v.cluster.member import Member
from streamw2v.cluster.run import Job, Workers
from streamw2v.engine.engine import Engine
from streamw2v.engine.inputs import Input


class LocalLink:
    def __init__(self, crew):
        self.crew, self.member, self.is_lost = crew, Member(), False
        self.number = None

    def call(self, method, *arguments):
        answer = Future()
        if method == "start":
            self.number = arguments[0].portion.share.number

        def run():
            try:
                self.crew.before(self, method, arguments)
                result = None if self.is_lost else getattr(self.member, method)(*arguments)
                self.crew.after(self, method, result)
                if self.is_lost:
                    raise WorkerLostError("killed")
            except Exception as error:
                answer.set_exception(error)
            else:
                answer.set_result(result)

        threading.Thread(target=run, daemon=True).start()
        return answer

    def dismiss(self):
        self.is_lost = True
        self.member.stop()


class LocalCrew:
    """`before` and `after` see each call on its own thread. They may delay it, or dismiss."""

    def __init__(self, before=lambda *_: None, after=lambda *_: None):
        self.before, self.after = before, after

    def threads_for(self, workers):
        return 1

    def hire(self, workers, threads):
        return LocalLink(self)

    def share(self, value):
        return value


def local_run(model, files, workers, crew=None, *, epochs=1, total_words=None, **input):
    """A run that is ready to execute. `model` may also be a saver."""
    saver = model if hasattr(model, "engine") else None
    job = Job(Input([*map(str, files)], **input), workers, None, epochs, total_words)
    engine = saver.engine if saver else Engine(model, 1)
    return Workers(job, nullcontext(crew or LocalCrew())).run(engine, saver)
