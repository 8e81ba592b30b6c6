"""Follows files and directories as they grow and rotate, and gives each line once.

A renamed file is known by its inode. One that is truncated or deleted gives up its bookmark, and
the copy or archive that has its content takes the bookmark over. While both exist, the copy waits.
"""

import time
from collections import OrderedDict
from collections.abc import Generator, Iterator
from contextlib import suppress
from dataclasses import dataclass
from pathlib import Path

import xxhash

from streamw2v.errors import Streamw2vError
from streamw2v.sources import listing, rotation
from streamw2v.sources.base import SILENCE, Block, Positions
from streamw2v.sources.passing_over import PassedOver
from streamw2v.sources.reading import (
    ContentChangedError,
    FileMovedError,
    FileReader,
    Identity,
)
from streamw2v.sources.tracking import PathSource, TrackedFile, path_key
from streamw2v.sources.watching import Seen, Watcher, check_path

OLDER_PREFIX = "older:"
LOOKING_SHARE = 0.007  # of the time, unless that would leave a line waiting past LONGEST_PAUSE
LONGEST_PAUSE = 0.75  # seconds between two looks at all files
LAST_LINE_PATIENCE = 60.0  # seconds that a rotated file's last line waits for its end
REVIEW_EVERY = 5.0  # seconds, for what no change to a file's size or time announces
MOST_OPEN = 64  # the files that grew last stay open, so that they can be read even once deleted
MOST_ARCHIVES = 8  # being read at once; each holds a decompressor
CHUNKS_IN_A_ROW = 8  # from one file, while others wait
PRUNE_EVERY = 100  # departed files


@dataclass(eq=False)
class Followed:
    file: TrackedFile
    seen: Seen
    changed_at: float
    is_listed: bool = True  # or else it has moved out of sight, and is still open


class FollowSource(PathSource):
    """Every file in sight is either followed or passed over."""

    follows = True

    def start(self, positions: Positions) -> Positions:
        for path in self.paths:
            check_path(path)
        self._restore(positions)
        self._watcher = Watcher(self.paths, self.is_excluded)
        self._followed: dict[Identity, Followed] = {}
        self._unread: OrderedDict[Identity, None] = OrderedDict()  # in the order of reading
        self._open: OrderedDict[Identity, None] = OrderedDict()  # from the longest idle on
        self._passed_over = PassedOver(self.bookmarks, self._watcher.is_input)
        self._departures = 0
        self._next_look = self._next_review = 0.0
        self._dealt_with: dict[Identity, Seen] | None = None  # a look that left nothing to do
        older = self._older_generations()
        new = {key: marks for key, marks in older.items() if key not in positions}
        self._older = {key: set(positions.get(key, marks)) for key, marks in older.items()}
        return {**self.bookmarks.prune(), **new} if self.remember else {}

    def blocks(self, size: int) -> Generator[Block | None]:
        quiet_since = time.monotonic()
        try:
            while not self.stopping:
                if time.monotonic() >= self._next_look:
                    yield from self._look(size)
                if self._unread:
                    yield from self._read_on(self._unread.popitem(last=False)[0])
                    continue
                now = time.monotonic()
                time.sleep(max(0, min(self._next_look, quiet_since + SILENCE) - now))
                if time.monotonic() >= quiet_since + SILENCE:
                    yield None
                    quiet_since = time.monotonic()
        finally:
            for followed in self._followed.values():
                followed.file.reader.close()

    def has_more(self) -> bool:
        return bool(self._unread)

    def _older_generations(self) -> dict[str, list[str]]:
        """Those beside each named file. They are not input, unlike any that rotation adds later."""
        self._watcher.look()
        older: dict[str, list[str]] = {
            path_key(OLDER_PREFIX, path): [] for path in self._watcher.named
        }
        for path in sorted(self._watcher.beside_named):
            with suppress(OSError, Streamw2vError), self.open(path) as reader:
                if not rotation.original_of(path, self._watcher.is_input):
                    older[path_key(OLDER_PREFIX, path)].append(_fingerprint(reader))
        return older

    def _look(self, size: int) -> Iterator[Block]:
        began = time.thread_time()
        found = self._watcher.look()
        cost, now = time.thread_time() - began, time.monotonic()
        self._next_look = now + max(SILENCE, min(cost / LOOKING_SHARE, LONGEST_PAUSE), 4 * cost)
        if found is self._dealt_with and now < self._next_review:
            return
        if now >= self._next_review:
            self._next_review = now + REVIEW_EVERY
            self._passed_over.drop_unreadable()
        for key, followed in list(self._followed.items()):
            if found.get(key) != followed.seen or followed.file.has_unfinished_record:
                yield from self._catch_up(key, found.get(key))
        self._passed_over.drop_changed(found)
        if new := found.keys() - self._followed.keys() - self._passed_over.files.keys():
            self._take_up({key: found[key] for key in new}, size)
        is_settled = not (new or self._unread or self._followed.keys() - found.keys())
        self._dealt_with = found if is_settled else None
        if self._departures >= PRUNE_EVERY:
            self._departures = 0
            if self.remember and (dropped := self.bookmarks.prune()):
                yield Block(b"", positions=dropped, followed=True)

    def _catch_up(self, key: Identity, seen: Seen | None) -> Iterator[Block]:
        followed = self._followed[key]
        file, reader = followed.file, followed.file.reader
        followed.is_listed = seen is not None
        if seen is None and reader.is_open:
            with suppress(OSError):  # on NFS, a file that another machine has deleted
                status = reader.status()
                if status.st_nlink:
                    seen = Seen(reader.path, status.st_size, status.st_mtime_ns)
        if seen is None:
            yield from self._read_last(key)
        elif reader.compressed and seen[1:] != followed.seen[1:]:
            self._let_go(key)
        elif seen != followed.seen:
            followed.seen, followed.changed_at = seen, time.monotonic()
            file.renamed(seen.path)
            if reader.compressed and not reader.is_open:
                yield from file.still_finished()
            elif key not in self._unread:  # a fresh line comes before other files' backlog
                self._unread[key] = None
                self._unread.move_to_end(key, last=False)
        elif key not in self._unread and self._has_ended(followed):
            yield from file.last_blocks(None)

    def _has_ended(self, followed: Followed) -> bool:
        if time.monotonic() - followed.changed_at < LAST_LINE_PATIENCE:
            return False
        path = followed.seen.path
        # A dated name with no live file beside it is where a program is writing now.
        is_retired = rotation.is_rotated(path) and Path(rotation.live_path(path)).exists()
        is_line = followed.file.has_unfinished_record and self.format.name != "msgpack"
        return is_line and (is_retired or not followed.is_listed)

    def _read_on(self, key: Identity) -> Iterator[Block]:
        file = self._followed[key].file
        reader = file.reader
        try:
            for _ in range(CHUNKS_IN_A_ROW):
                if not (chunk := reader.read()):
                    break
                yield from file.full_blocks(chunk)
        except (FileMovedError, FileNotFoundError):
            self._followed[key].seen = Seen("", 0, 0)  # so that it is read once it is found again
            return
        except ContentChangedError:
            yield from file.whole_records()
            self._let_go(key)
            return
        except (OSError, Streamw2vError) as error:
            yield from file.whole_records()
            self._passed_over.add_unusable(key, self._followed[key].seen, error)
            self._let_go(key)
            return
        if chunk:
            self._unread[key] = None
        elif reader.compressed:
            yield from file.last_blocks(reader.status())
            reader.close()
            self._next_look = min(self._next_look, time.monotonic() + SILENCE / 10)
            return
        if not chunk or len(self._unread) > 1 or self.stopping:
            yield from file.whole_records()
        self._keep_open(key)

    def _read_last(self, key: Identity) -> Iterator[Block]:
        """The file is deleted, or closed and out of sight."""
        file = self._followed[key].file
        with suppress(OSError, Streamw2vError):
            while file.reader.is_open and not self.stopping and (chunk := file.reader.read()):
                yield from file.full_blocks(chunk)
        yield from file.whole_records()
        self._let_go(key)

    def _let_go(self, key: Identity) -> None:
        file = self._followed.pop(key).file
        file.release()
        self._unread.pop(key, None)
        self._open.pop(key, None)
        self._departures += 1
        self._next_look = min(self._next_look, time.monotonic() + SILENCE / 10)

    def _keep_open(self, key: Identity) -> None:
        if not self._followed[key].file.reader.compressed:
            self._open[key] = None
            self._open.move_to_end(key)
        if len(self._open) > MOST_OPEN:
            self._followed[self._open.popitem(last=False)[0]].file.reader.close()

    def _take_up(self, new: dict[Identity, Seen], size: int) -> None:
        """Starts on new files: sets copies aside, checks the followed files, then finds bookmarks.

        The order matters. If a file is no copy, any original that it had was already gone. So if
        the followed generations are intact afterwards, that original's bookmark has been released.
        """
        self.bookmarks.refresh()
        ready = self._without_copies(new)
        unsettled = self._unsettled({rotation.live_name(seen.path) for seen in ready.values()})
        for key, seen in ready.items():
            if self.stopping:
                return
            if rotation.is_rotated(seen.path) and rotation.live_name(seen.path) in unsettled:
                continue
            try:
                self._follow(key, seen, size)
            except (ContentChangedError, FileMovedError, FileNotFoundError):
                pass  # the next look finds it
            except (OSError, Streamw2vError) as error:
                self._passed_over.add_unusable(key, seen, error)

    def _unsettled(self, names: set[str]) -> set[str]:
        """Those of the live names that have a followed generation which is no longer intact."""
        return {
            name
            for followed in self._followed.values()
            if (name := rotation.live_name(followed.file.reader.path)) in names
            and not followed.file.reader.is_intact(at_path=followed.is_listed)
        }

    def _without_copies(self, new: dict[Identity, Seen]) -> dict[Identity, Seen]:
        """Those to start on now, the oldest first."""
        archives = sum(self._followed[key].file.reader.compressed for key in self._unread)
        ready = {}
        for key, seen in sorted(new.items(), key=lambda item: (item[1].modified, item[1].path)):
            if self._passed_over.add_if_spent(key, seen):
                continue
            is_archive = rotation.is_archive(seen.path)
            if is_archive and archives >= MOST_ARCHIVES:
                self._next_look = min(self._next_look, time.monotonic() + SILENCE)
            elif not self._passed_over.add_if_copy(key, seen):
                ready[key] = seen
                archives += is_archive
        return ready

    def _follow(self, key: Identity, seen: Seen, size: int) -> None:
        path = seen.path
        with self.open(path, key) as reader:
            if not self.share.has_file(reader.opening, is_whole=bool(reader.compressed)):
                self._passed_over.files[key] = seen
                return
            is_text = self.format.name == "msgpack" or not listing.is_binary(reader)
            if not is_text and path not in self._watcher.named:
                self._passed_over.add_unusable(key, seen)
                return
            is_older = path in self._watcher.beside_named and _fingerprint(reader) in (
                self._older.get(path_key(OLDER_PREFIX, path), ())
            )
        file = self._track(path, key, size)
        # A file with no content yet could not be told from the next one to get its inode.
        if self.stopping or not file.reader.opening or (is_older and not file.cursor.offset):
            file.release()
            self._passed_over.files[key] = seen
            return
        # If it has changed since it was judged, it may be the next copy, with the same inode.
        status = file.reader.status()
        is_stale = rotation.is_rotated(path) and (status.st_size, status.st_mtime_ns) != seen[1:]
        if is_stale and (
            self._passed_over.add_if_copy(key, seen) or self._unsettled({rotation.live_name(path)})
        ):
            file.release()
            return
        self._followed[key] = Followed(file, seen, time.monotonic())
        self._unread[key] = None
        self._keep_open(key)


def _fingerprint(reader: FileReader) -> str:
    return xxhash.xxh3_64_hexdigest(reader.read_fully(1 << 16))
