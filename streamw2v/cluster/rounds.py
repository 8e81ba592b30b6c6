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
from streamw2v.cluster.bulletin import Bulletin
from streamw2v.cluster.crew import Crew, WorkerLostError
from streamw2v.cluster.member import Assignment, Failure, Grant
from streamw2v.cluster.merging import Contribution, Merger
from streamw2v.cluster.pacing import Pacing
from streamw2v.cluster.seat import Seat
from streamw2v.cluster.session_check import SessionCheck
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
        self, engine: Engine, crew: Crew, assignments: Sequence[Assignment], rate: Rate
    ) -> None:
        self._engine, self._model, self._locks = engine, engine.model, engine.locks
        self._crew, self._rate, self._assignments = crew, rate, assignments
        self.all_seats = [Seat(assignment.portion) for assignment in assignments]
        self.seats = list(self.all_seats)  # those with input left
        self.is_busy = True  # the workers have more than a trickle
        self._merger, self._bulletin = Merger(self._model), Bulletin(self._model)
        self._pacing = Pacing(len(assignments))
        self._sessions = SessionCheck(self._model.settings.session_key)
        self._trickle = self._model.settings.batch_words // 4  # tokens in a round, at most
        self._round = 0  # counts the merges that had training from workers that were on time
        self._forgettings = self._model.forgettings
        self._stop_by: float | None = None
        self._failures: list[Failure] = []

    def steps(self) -> Generator[Block | None, None, None]:
        """Until all workers have ended. It gives None whenever the engine has time to spare."""
        try:
            while self.seats and time.monotonic() < (self._stop_by or np.inf):
                yield from self._step()
        finally:
            for seat in self.seats:
                seat.vacate()
        yield self._revisiting()
        for error, stage in self._failures:
            # One worker's share may have been unusable, where the input as a whole was not.
            if stage != "end" or not self._rate.done:
                raise error

    def stop(self) -> None:
        """Each worker ends with a last report. Call this between steps."""
        if self._stop_by is None:
            self._stop_by = time.monotonic() + STOPPING_SECONDS + self._pacing.grace
            for seat in self.seats:
                if seat.link and seat.method != "start":
                    seat.link.call("stop")
                else:
                    seat.vacate()

    def _step(self) -> Generator[Block | None, None, None]:
        if self._has_forgotten:  # a new worker has the words in none of its buffers
            self._forgettings, self._bulletin = self._model.forgettings, Bulletin(self._model)
            for seat in self.seats:
                seat.vacate()
        self._collect()
        self._hire()
        held = [seat for seat in self.seats if seat.report and not seat.answer]
        training = [seat for seat in self.seats if seat.is_training]
        if not self._is_waiting():
            if held and not self._ask_for_spellings(held):
                yield from self._merge(held)
                return
            is_due = any(not seat.answer for seat in training) or self._pacing.is_time
            if not held and training and is_due:
                self._pacing.begin()
                for seat in training:
                    seat.call("report")
        if answers := [seat.answer for seat in self.seats if seat.answer]:
            wait(answers, SILENCE, FIRST_COMPLETED)
        elif self.seats:
            time.sleep(SILENCE)
        yield None

    @property
    def _has_forgotten(self) -> bool:
        return self._forgettings != self._model.forgettings

    def _is_waiting(self) -> bool:
        """Whether a worker that is usually quick has yet to answer, and still may."""
        starting = [seat.waited for seat in self.seats if seat.method == "start"]
        if (
            not self._round
            and min(starting, default=np.inf) < STARTING_SECONDS
            and not self._stop_by
        ):
            return True
        asked = (s for s in self.seats if s.answer and s.method in ("report", "spell", "follow"))
        return any(not seat.is_slow and seat.waited < self._pacing.grace for seat in asked)

    def _collect(self) -> None:
        for seat in self.seats:
            if seat.answer and seat.answer.done():
                answer, seat.answer = seat.answer, None
                try:
                    result = answer.result()
                except WorkerLostError as error:
                    seat.note_loss(error)
                    continue
                if seat.method == "report":
                    seat.is_slow = seat.waited > self._pacing.grace
                    seat.note_report(result, self._trickle)
                    if result.read:
                        self._pacing.note_latency(seat.waited)
                elif seat.method == "spell":
                    seat.words.append(result)
                elif seat.method != "wait_until_due":
                    seat.call("wait_until_due")

    def _hire(self) -> None:
        """Vacant seats get workers, which start from the model and its positions as they are."""

        @cache
        def snapshot() -> tuple[int, object]:
            with self._locks.exclusively():
                edition = self._bulletin.refresh()
            return edition, self._crew.share(take_snapshot(self._engine))

        for seat in [s for s in self.seats if not s.link and time.monotonic() >= s.hire_at]:
            if self._stop_by or not (portion := seat.portion.remaining()):
                self.seats.remove(seat)
                continue
            assignment = self._assignments[portion.share.number]._replace(portion=portion)
            seat.portion, seat.link = portion, self._crew.hire(len(self.seats), assignment.threads)
            (seat.edition, contents), seat.round = snapshot(), self._round
            seat.call("start", assignment, contents, self._grant(seat))

    def _ask_for_spellings(self, held: Sequence[Seat]) -> bool:
        """Of the words that these reports bring to --min-count. Says whether there were any."""
        reports = [
            (seat, seat.report.update) for seat in held if seat.report and seat.report.update
        ]
        if not reports:
            return False
        with self._locks.in_order():
            for seat, _ in reports:
                while seat.words:
                    self._model.lexicon.add_words(seat.words.pop())
            wanted = self._merger.census.unspelled([update for _, update in reports])
        for (seat, _), places in zip(reports, wanted, strict=True):
            if len(places):
                seat.call("spell", places)
        return any(map(len, wanted))

    def _merge(self, held: Sequence[Seat]) -> Generator[Block, None, None]:
        """Counts, rows and positions change in one step, so no save can hold only some of them."""
        reports = {seat: seat.report for seat in held if seat.report}
        updates = {s: r.update for s, r in reports.items() if r.update}
        read, pair_counts = sum(report.read for report in reports.values()), {}
        on_time = [seat for seat in held if seat.round == self._round]
        for seat, update in updates.items():
            if update.sessions:
                self._sessions.check(seat.portion.share.number, update.sessions)
        if updates:
            with self._locks.exclusively():
                if self._has_forgotten:
                    return
                parts = [Contribution(u, self._scales(seat)) for seat, u in updates.items()]
                try:
                    counts = self._merger.merge(parts, self._rate.advance(read))
                except BaseException:
                    self._engine.is_sound = False
                    raise
            pair_counts = dict(zip(updates, counts, strict=True))
            self._round += any(seat in updates for seat in on_time)
        is_whole = bool(on_time) or len(held) == len(self.seats)  # rather than a late report
        self.is_busy = read > self._trickle if is_whole else self.is_busy
        if updates and not self.is_busy:  # new words then need not wait for another round
            yield self._revisiting()
        self._send_news(held, pair_counts)
        if is_whole:
            self._pacing.end(self.is_busy)

    def _revisiting(self) -> Block:
        """An empty block, whose plan trains the new words that no worker has."""
        with self._locks.in_order():
            self._merger.census.revisit_untrained()
        return Block(b"")

    def _scales(self, seat: Seat) -> Array | None:
        """A late worker has redone much of what others did to a row, so it counts as one of N."""
        if seat.round == self._round:
            return None
        contested = self._bulletin.trained_since(seat.edition)
        return np.where(contested, np.float32(1 / len(self.seats)), np.float32(1))

    def _send_news(self, held: Sequence[Seat], pair_counts: dict[Seat, Array | None]) -> None:
        for seat in held:
            report, seat.report = seat.report, None
            assert report
            if report.has_ended:
                self._end(seat, report.failure)
            seat.has_reported |= not report.failure
            seat.allowance = 0
        going_on = [seat for seat in held if seat.link]
        with self._locks.exclusively():
            if self._has_forgotten:
                return
            edition = self._bulletin.refresh()
            news = {old: self._bulletin.news_since(old) for old in {s.edition for s in going_on}}
        shared = {old: self._crew.share(each) for old, each in news.items()}
        for seat in sorted(going_on, key=lambda seat: seat.turns):
            seat.call("follow", shared[seat.edition], pair_counts.get(seat), self._grant(seat))
            seat.edition, seat.round = edition, self._round

    def _end(self, seat: Seat, failure: Failure | None) -> None:
        seat.vacate()
        if failure and failure.stage == "start" and seat.has_reported and seat.portion.input.kafka:
            log.warning("%s: %s Trying again.", seat, failure.error)  # a run outlasts an outage
            seat.hire_at = time.monotonic() + RETRY_SECONDS
            return
        self.seats.remove(seat)
        if failure:
            error = failure.error
            if isinstance(error, Streamw2vError | OSError):
                kind = type(error) if isinstance(error, Streamw2vError) else Streamw2vError
                error = kind(f"{seat}: {error}")
            self._failures.append(failure._replace(error=error))
            if failure.stage != "end":
                self.stop()

    def _grant(self, seat: Seat) -> Grant:
        """While the model is very young, the workers that have a backlog take turns."""
        trained, settings = self._model.progress.tokens_trained, self._model.settings
        least_work = self._assignments[0].threads * settings.batch_words * (1 + settings.replay)
        active = [other for other in self.seats if other.is_active]
        taken = sum(other.allowance > 0 and not other.is_slow for other in active)
        if not (
            self.is_busy and seat.is_active and taken >= self._pacing.turns(trained, least_work)
        ):
            seat.allowance = self._pacing.allowance(trained, len(active) or len(self.seats))
            seat.turns += 1
        return Grant(seat.allowance, self._rate.done)
