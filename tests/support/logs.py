"""Log rotation, one step at a time, and positions as a checkpoint keeps them."""

import gzip

import msgpack

STYLES = [
    "create",
    "create compress",
    "create compress delaycompress",
    "copytruncate",
    "copytruncate compress",
    "copytruncate compress delaycompress",
]


def merged(positions, changes):
    kept = {key: value for key, value in (positions | changes).items() if value is not None}
    return msgpack.unpackb(msgpack.packb(kept))


def rotate(log, style):
    """Does what logrotate does for these directives, and yields wherever a reader may look."""
    first = log.with_name(f"{log.name}.1")
    if "delaycompress" in style and first.exists():
        yield from _compress(first)
    numbered = {path: path.name.split(".") for path in log.parent.glob(f"{log.name}.*")}
    at = log.name.count(".") + 1
    for path, parts in sorted(numbered.items(), key=lambda item: -int(item[1][at])):
        parts[at] = str(int(parts[at]) + 1)
        path.rename(path.with_name(".".join(parts)))
        yield
    if "copytruncate" in style:
        yield from _write_slowly(first, log.read_bytes())
        log.write_bytes(b"")
    else:
        log.rename(first)
        yield
        log.touch()
    yield
    if "compress" in style.split() and "delaycompress" not in style:
        yield from _compress(first)


def _compress(path):
    yield from _write_slowly(path.with_name(f"{path.name}.gz"), gzip.compress(path.read_bytes(), 1))
    path.unlink()
    yield


def _write_slowly(path, data):
    with path.open("wb", buffering=0) as file:
        for start, end in [(0, 1), (1, len(data) // 2 + 1), (len(data) // 2 + 1, len(data))]:
            file.write(data[start:end])
            yield
