"""Sees whether one user's events reach several workers, which would cut sessions to pieces."""

import logging

import numpy as np

from streamw2v.arrays import Array
from streamw2v.errors import UsageError
from streamw2v.model.session_table import LATE, USER
from streamw2v.model.sessions import Exported

LEAST_USERS, MOST_USERS = 20, 2000  # of one worker, to judge by
MOST_SPLIT = 0.1  # of them
NOBODY = np.empty(0, np.int64)

log = logging.getLogger(__name__)


class SessionCheck:
    def __init__(self, session_key: str) -> None:
        self._key, self._has_passed, self._has_warned = session_key, False, False
        self._latest: dict[int, Array] = {}  # each worker's users

    def check(self, worker: int, sessions: Exported) -> None:
        """Only the first evidence ends the run, since added partitions move users for a while."""
        users = np.union1d(sessions.heads[:, USER] & ~LATE, self._latest.pop(worker, NOBODY))
        users = users[:MOST_USERS]  # hashes, so all workers keep the same sample of users
        others, self._latest[worker] = [*self._latest.values()], users
        if self._has_warned or min(len(users), sum(map(len, others))) < LEAST_USERS:
            return
        if np.isin(users, np.concatenate(others)).mean() > MOST_SPLIT:
            finding = f"Events with the same --session-key ({self._key}) are in several partitions"
            if not self._has_passed:
                raise UsageError(f"{finding}; key the topic by it, or use --workers 1.")
            log.warning("%s, so those sessions are trained in pieces.", finding)
            self._has_warned = True
        self._has_passed = True
