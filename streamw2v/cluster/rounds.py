"""The driver's loop. In a round, all workers report, the reports are merged, and all get the news.

To the driver's engine this is a source with no text. So that engine saves, serves and forgets as
on one machine, and in spare moments it replays a young stream.
"""

import logging
import time
from collections.abc import Generator, Sequence
from concurrent.futures import FIRST_COMPLETED, wait
from functools import cache

import numpy as np

from streamw2v.arrays import Array
from streamw2v.cluster.merging import Contribution, Merger
from streamw2v.cluster.pacing import Pacing
from streamw2v.cluster.scheduler import Scheduler, WorkerLostError
from streamw2v.cluster.session_check import SessionCheck
from streamw2v.cluster.slot import Slot
from streamw2v.cluster.tracking import ChangeTracker
from streamw2v.cluster.worker import Assignment, Failure, Grant
from streamw2v.engine.engine import Engine
from streamw2v.engine.loop import Rate
from streamw2v.engine.snapshot import take_snapshot
from streamw2v.errors import Streamw2vError
from streamw2v.sources.base import SILENCE, Block

STARTING_SECONDS = 10.0  # that the first round waits for all workers
STOPPING_SECONDS = 10.0  # for the workers' last reports, beyond the usual grace
RETRY_SECONDS = 5.0  # before another worker tries a source that would not start

log = logging.getLogger(__name__)


class Rounds:
    def __init__(
        self, engine: Engine, scheduler: Scheduler, assignments: Sequence[Assignment], rate: Rate
    ) -> None:
        self._engine, self._model, self._locks = engine, engine.model, engine.locks
        self._scheduler, self._rate, self._assignments = scheduler, rate, assignments
        self.all_slots = [Slot(assignment.shard) for assignment in assignments]
        self.slots = list(self.all_slots)  # those with input left
        self.is_busy = True  # the workers have more than a trickle
        self._merger, self._tracker = Merger(self._model), ChangeTracker(self._model)
        self._pacing = Pacing(len(assignments))
        self._sessions = SessionCheck(self._model.settings.session_key)
        self._trickle = self._model.settings.batch_words // 4  # tokens in a round, at most
        self._round = 0  # counts the merges that had training from workers that were on time
        self._forgettings = self._model.forgettings
        self._stop_by: float | None = None
        self._failures: list[Failure] = []

    def steps(self) -> Generator[Block | None]:
        """Until all workers have ended. It gives None whenever the engine has time to spare."""
        try:
            while self.slots and time.monotonic() < (self._stop_by or np.inf):
                yield from self._step()
        finally:
            for slot in self.slots:
                slot.vacate()
        yield self._revisiting()
        for error, stage in self._failures:
            # One worker's share may have been unusable, where the input as a whole was not.
            if stage != "end" or not self._rate.done:
                raise error

    def stop(self) -> None:
        """Each worker ends with a last report. Call this between steps."""
        if self._stop_by is None:
            self._stop_by = time.monotonic() + STOPPING_SECONDS + self._pacing.grace
            for slot in self.slots:
                if slot.handle and slot.method != "start":
                    slot.handle.call("stop")
                else:
                    slot.vacate()

    def _step(self) -> Generator[Block | None]:
        if self._has_forgotten:  # a new worker has the words in none of its buffers
            self._forgettings, self._tracker = self._model.forgettings, ChangeTracker(self._model)
            for slot in self.slots:
                slot.vacate()
        self._collect()
        self._fill_slots()
        held = [slot for slot in self.slots if slot.report and not slot.answer]
        training = [slot for slot in self.slots if slot.is_training]
        if not self._is_waiting():
            if held and not self._ask_for_spellings(held):
                yield from self._merge(held)
                return
            is_due = any(not slot.answer for slot in training) or self._pacing.is_time
            if not held and training and is_due:
                self._pacing.begin()
                for slot in training:
                    slot.call("report")
        if answers := [slot.answer for slot in self.slots if slot.answer]:
            wait(answers, SILENCE, FIRST_COMPLETED)
        elif self.slots:
            time.sleep(SILENCE)
        yield None

    @property
    def _has_forgotten(self) -> bool:
        return self._forgettings != self._model.forgettings

    def _is_waiting(self) -> bool:
        """Whether a worker that is usually quick has yet to answer, and still may."""
        starting = [slot.waited for slot in self.slots if slot.method == "start"]
        is_first = not (self._round or self._stop_by)
        if is_first and min(starting, default=np.inf) < STARTING_SECONDS:
            self._pacing.end(was_busy=False)  # so that it is not due as soon as they have
            return True
        asked = (s for s in self.slots if s.answer and s.method in ("report", "spell", "follow"))
        return any(not slot.is_slow and slot.waited < self._pacing.grace for slot in asked)

    def _collect(self) -> None:
        for slot in self.slots:
            if slot.answer and slot.answer.done():
                answer, slot.answer = slot.answer, None
                try:
                    result = answer.result()
                except WorkerLostError as error:
                    slot.note_loss(error)
                    continue
                if slot.method == "report":
                    slot.is_slow = slot.waited > self._pacing.grace
                    slot.note_report(result, self._trickle)
                    if result.read:
                        self._pacing.note_latency(slot.waited)
                elif slot.method == "spell":
                    slot.words.append(result)
                elif slot.method != "wait_until_due":
                    slot.call("wait_until_due")

    def _fill_slots(self) -> None:
        """Vacant slots get workers, which start from the model and its positions as they are."""

        @cache
        def snapshot() -> tuple[int, object]:
            with self._locks.exclusively():
                version = self._tracker.refresh()
            return version, self._scheduler.share(take_snapshot(self._engine))

        for slot in [s for s in self.slots if not s.handle and time.monotonic() >= s.start_at]:
            if self._stop_by or not (shard := slot.shard.remaining()):
                self.slots.remove(slot)
                continue
            assignment = self._assignments[shard.share.number]._replace(shard=shard)
            slot.shard = shard
            slot.handle = self._scheduler.new_worker(len(self.slots), assignment.threads)
            (slot.version, contents), slot.round = snapshot(), self._round
            slot.call("start", assignment, contents, self._grant(slot))

    def _ask_for_spellings(self, held: Sequence[Slot]) -> bool:
        """Of the words that these reports bring to --min-count. Says whether there were any."""
        updates = {slot: slot.report.update for slot in held if slot.report and slot.report.update}
        with self._locks.in_order():
            if not updates or self._has_forgotten:
                return False
            for slot in updates:
                while slot.words:
                    self._model.lexicon.add_words(slot.words.pop())
            wanted = self._merger.counts.unspelled(list(updates.values()))
        for slot, places in zip(updates, wanted, strict=True):
            slot.ask_to_spell(places)
        return any(slot.answer for slot in updates)

    def _merge(self, held: Sequence[Slot]) -> Generator[Block]:
        """Counts, rows and positions change in one step, so no save can hold only some of them."""
        reports = {slot: slot.report for slot in held if slot.report}
        updates = {s: r.update for s, r in reports.items() if r.update}
        read, pair_counts = sum(report.read for report in reports.values()), {}
        on_time = [slot for slot in held if slot.round == self._round]
        for slot, update in updates.items():
            if update.sessions:
                self._sessions.check(slot.shard.share.number, update.sessions)
        if updates:
            with self._locks.exclusively():
                if self._has_forgotten:
                    return
                parts = [Contribution(u, self._scales(slot)) for slot, u in updates.items()]
                try:
                    counts = self._merger.merge(parts, self._rate.advance(read))
                except BaseException:
                    self._engine.is_sound = False
                    raise
            pair_counts = dict(zip(updates, counts, strict=True))
            self._round += any(slot in updates for slot in on_time)
        is_whole = bool(on_time) or len(held) == len(self.slots)  # rather than a late report
        self.is_busy = read > self._trickle if is_whole else self.is_busy
        if updates and not self.is_busy:  # new words then need not wait for another round
            yield self._revisiting()
        self._send_news(held, pair_counts)
        if is_whole:
            self._pacing.end(self.is_busy)

    def _revisiting(self) -> Block:
        """An empty block, whose plan trains the new words that no worker has."""
        with self._locks.in_order():
            self._merger.counts.revisit_untrained()
        return Block(b"")

    def _scales(self, slot: Slot) -> Array | None:
        """A late worker has redone much of what others did to a row, so it counts as one of N."""
        if slot.round == self._round:
            return None
        contested = self._tracker.trained_since(slot.version)
        return np.where(contested, np.float32(1 / len(self.slots)), np.float32(1))

    def _send_news(self, held: Sequence[Slot], pair_counts: dict[Slot, Array | None]) -> None:
        for slot in held:
            report, slot.report = slot.report, None
            assert report
            if report.has_ended:
                self._end(slot, report.failure)
            slot.has_reported |= not report.failure
            slot.allowance = 0
        going_on = [slot for slot in held if slot.handle]
        with self._locks.exclusively():
            if self._has_forgotten:
                return
            version = self._tracker.refresh()
            news = {old: self._tracker.news_since(old) for old in {s.version for s in going_on}}
        shared = {old: self._scheduler.share(each) for old, each in news.items()}
        for slot in sorted(going_on, key=lambda slot: slot.turns):
            slot.call("follow", shared[slot.version], pair_counts.get(slot), self._grant(slot))
            slot.version, slot.round = version, self._round

    def _end(self, slot: Slot, failure: Failure | None) -> None:
        slot.vacate()
        if failure and failure.stage == "start" and slot.has_reported and slot.shard.input.kafka:
            log.warning("%s: %s Trying again.", slot, failure.error)  # a run outlasts an outage
            slot.start_at = time.monotonic() + RETRY_SECONDS
            return
        self.slots.remove(slot)
        if failure:
            error = failure.error
            if isinstance(error, Streamw2vError | OSError):
                kind = type(error) if isinstance(error, Streamw2vError) else Streamw2vError
                error = kind(f"{slot}: {error}")
            self._failures.append(failure._replace(error=error))
            if failure.stage != "end":
                self.stop()

    def _grant(self, slot: Slot) -> Grant:
        """While the model is very young, the workers that have a backlog take turns."""
        trained, settings = self._model.progress.tokens_trained, self._model.settings
        least_work = self._assignments[0].threads * settings.batch_words * (1 + settings.replay)
        active = [other for other in self.slots if other.is_active]
        taken = sum(other.allowance > 0 and not other.is_slow for other in active)
        has_turn = taken < self._pacing.turns(trained, least_work)
        if has_turn or not (self.is_busy and slot.is_active):
            slot.allowance = self._pacing.allowance(trained, len(active) or len(self.slots))
            slot.turns += 1
        return Grant(slot.allowance, self._rate.done)
