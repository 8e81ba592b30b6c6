"""The arrays and markers that kernels share with their callers. Safe to import without numba."""

from typing import NamedTuple

from streamw2v.arrays import Array

END = -1  # in a run of ids or rows: a sentence ends here
GONE = -2  # in a run of ids: a token that has no identity, or no longer has one
CANDIDATE = -1  # in `row_of`: counted, but with no row
WAITING = -2  # in `row_of`: has earned a row
SIGHTINGS = 5
PAIRS_PER_BUCKET = 8
LONGEST_PHRASE_BYTES = 256
LINE_FLOATS = 16  # rows start on cache lines
SLOTS = 8  # targets in one step, at most
HOT_ROWS = 256  # that a thread copies for itself
MOST_THREADS = 256
SPARE_ROWS = MOST_THREADS * HOT_ROWS  # after a matrix's real ones, for those copies
TRACED = 64
MOST_DEPTH = 63  # of a path; weights of 1 to 2^40 need fewer levels
NOISE_SPACING = 11  # centre words between two uses of one noise word
NOISE_LOOKAHEAD = 4  # centre words by which prefetching runs ahead


class Entries(NamedTuple):
    """Every token that is being counted, by id. A weight is `count - aged`."""

    slots: Array  # uint64 [power of two, 2]: open addressing, a key, and its id + 1
    keys: Array  # uint64: hash of the spelling
    counts: Array  # int64
    aged: Array  # float64: how much of the count has aged away
    scores: Array  # float32: a phrase's latest score, and 0 for a word
    row_of: Array  # int32
    sightings: Array  # int32 [ids, SIGHTINGS]: where in the replay buffer a candidate last stood
    ends: Array  # int64: id i is spelled letters[ends[i] : ends[i + 1]], with a newline
    letters: Array  # uint8
    size: Array  # int64 [1]: ids in use
    scatter: int  # random, so that no text can be made to crowd one part of `slots`


class Pairs(NamedTuple):
    """Buckets of one cache line: PAIRS_PER_BUCKET fingerprints, then their weights."""

    cells: Array  # uint32
    weights: Array  # the same memory as float32


class PhraseRule(NamedTuple):
    """A pair is a phrase if (ab - discount) * total / (a * b) passes the threshold."""

    threshold: float
    discount: float
    total: float
    lightest: float  # only words with weights in this range are paired
    heaviest: float


class Links(NamedTuple):
    """A binary tree over rows. Row r is the vertex 2r, and inner node n the vertex 2n + 1."""

    parents: Array  # int32 by vertex: 2 * the node above + the side of it, or -1 for the root
    children: Array  # int32, by 2 * node + side: a vertex
    masses: Array  # float64 by vertex: total weight of the rows below
    root: Array  # int64 [1]: a vertex


class Matrices(NamedTuple):
    """What SGD changes. Each is float32 [capacity, stride]."""

    inputs: Array
    outputs: Array
    nodes: Array  # of the tree


class Paths(NamedTuple):
    """One thread's room for the paths of the next TRACED centre words, and a few more."""

    nodes: Array  # int64 [words, MOST_DEPTH + SLOTS]: addresses, from the leaf up
    sides: Array  # int64: a bit for each of those
    depths: Array  # int64
    climbers: Array  # int64 [words, 2]
    places: Array  # int32: the thread's own copy of each node, or 0
    filler: Array  # a row for a step's unused targets


class Averages(NamedTuple):
    """The published vectors, and each row's history."""

    vectors: Array  # float32 [capacity, stride]
    norms: Array  # float32: 0 until the word has had a context
    history: Array  # int64 [capacity, 3]: visits; then visits and tokens read when last averaged
    boosts: Array  # float32: the input row's multiple of the base rate
    fits: Array  # float64 [capacity, 5]: see `senses`
    changed_at: Array  # int64: tokens read when the word's contexts last changed


class Schedule(NamedTuple):
    """How a word's rate and average change as it is trained."""

    boost: float  # a new word's multiple of the base rate...
    boost_visits: float  # ...which falls linearly to 1 over so many visits
    thaw_visits: float  # a pretrained row's multiple rises from 0 to 1 over so many
    recency: float  # an average spans about 1 / recency of the word's visits...
    horizon: float  # ...but no more than so many tokens of the stream
    least_share: float  # a smaller update of an average is put off


class Batch(NamedTuple):
    """What is left of some ids after subsampling, and their noise words."""

    rows: Array  # int32, with END after each sentence and as padding
    places: Array  # `rows`, but with the thread's own copy for each hot one
    boosts: Array  # float32, beside `rows`
    noise: Array  # int32 places
    length: Array  # int64 [2]: entries in `rows`, and how many of them are fresh text


class Scratch(NamedTuple):
    """One thread's room for a step."""

    inputs: Array  # int64 addresses
    boosts: Array
    targets: Array  # int64 addresses
    offsets: Array
    gradients: Array
    mean: Array  # a row each, for CBOW
    old_mean: Array
    loss: Array  # float64 [2]: a sum, and the predictions in it


def row_stride(dim: int) -> int:
    """Floats from one row to the next."""
    return -(-dim // LINE_FLOATS) * LINE_FLOATS
