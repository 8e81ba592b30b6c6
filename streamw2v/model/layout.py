"""Markers and sizes that several kernels share. docs/how-it-works.md has a glossary."""

# In a run of ids or rows, in place of one:
END = -1  # a sentence ends here
GONE = -2  # a token that is left out
TARGET_ONLY = -3  # minus an id or row: a token that others learn from, but that does not learn
# In sessions that mark is on history: items that pair with new ones, but not again with each other.

LINE_FLOATS = 16  # in a cache line


def row_stride(dim: int) -> int:
    """Floats from one row to the next, so that each starts on a cache line."""
    return -(-dim // LINE_FLOATS) * LINE_FLOATS
