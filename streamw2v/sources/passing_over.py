"""The files in sight that are not followed, and when each is worth another look."""

from collections.abc import Callable, Iterable, Mapping
from contextlib import suppress
from pathlib import Path

from streamw2v.sources import listing, rotation
from streamw2v.sources.bookmarks import Bookmarks
from streamw2v.sources.reading import FileReader, Identity
from streamw2v.sources.watching import Seen

MOST_REPORTED = 10_000  # skipped paths that are remembered, so as to name each once
SHORTEST_ARCHIVE = 10  # bytes that tell it from text


class PassedOver:
    """A file stays here until it changes, or the reason for passing it over may have."""

    def __init__(self, bookmarks: Bookmarks, is_input: Callable[[str], bool]) -> None:
        self._bookmarks, self._is_input = bookmarks, is_input
        self.files: dict[Identity, Seen] = {}
        self._originals: dict[Identity, FileReader] = {}  # of those that are copies
        self._finished: dict[Identity, int] = {}  # the bookmarks of archives that are trained
        self._failed: set[Identity] = set()
        self._reported: set[str] = set()

    def add_if_spent(self, key: Identity, seen: Seen) -> bool:
        """If it is empty, or an archive that is trained. Says whether it was added."""
        is_archive = rotation.is_archive(seen.path)
        if seen.size < (SHORTEST_ARCHIVE if is_archive else 1):
            self.files[key] = seen
        elif is_archive:
            with suppress(OSError):
                if serial := self._bookmarks.hold_finished(Path(seen.path).stat()):
                    self.files[key], self._finished[key] = seen, serial
        return key in self.files

    def add_if_copy(self, key: Identity, seen: Seen) -> bool:
        if original := rotation.original_of(seen.path, self._is_input):
            self.files[key], self._originals[key] = seen, original
        return key in self.files

    def add_unusable(self, key: Identity, seen: Seen, error: Exception | None = None) -> None:
        """With no error, because it is binary."""
        self.files[key] = seen
        if isinstance(error, OSError):
            self._failed.add(key)
        if len(self._reported) > MOST_REPORTED:
            self._reported.clear()
        if seen.path not in self._reported:
            self._reported.add(seen.path)
            listing.report_skipped(seen.path, error)

    def drop_unreadable(self) -> None:
        self._drop(self._failed.copy())

    def drop_changed(self, found: Mapping[Identity, Seen]) -> None:
        """And the copies whose originals are no longer whole."""
        self._drop([key for key, seen in self.files.items() if found.get(key) != seen])
        self._drop([key for key, file in self._originals.items() if not file.is_intact()])

    def _drop(self, keys: Iterable[Identity]) -> None:
        for key in keys:
            del self.files[key]
            self._failed.discard(key)
            self._originals.pop(key, None)
            self._bookmarks.release(self._finished.pop(key, None))
