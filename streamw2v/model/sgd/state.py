"""A batch, and one thread's room for training it."""

from typing import NamedTuple

import numpy as np

from streamw2v.arrays import Array, Float32s, Float64s, Int32s, Int64s, reserve
from streamw2v.model.layout import LINE_FLOATS, row_stride
from streamw2v.model.sgd.windows import ON_A_SIDE, Windows

INPUTS = 32  # in a step, at most; they share its noise words
PARTNERS = 2 * ON_A_SIDE  # true words that an input has in one step, at most
NOISE = 48  # noise words in one matrix product, at most
TILE = 4  # rows of a product that are computed together
PAIRS = 96  # that are scored before their rows move, or a few more
MOST_DEPTH = 63  # of the tree: weights of 1 to 2^40 need fewer levels
COPIED = 16  # nodes of a path that are copied at a time
LOSS_EVERY = 32  # steps for each one whose loss is measured; a power of two
LOAD_SLOTS = 4096  # of `Step.loads`
UPCOMING = 2048  # rows that are listed for prefetching, at most


class Kind(NamedTuple):
    """What the code is generated for."""

    dim: int
    cbow: int
    tree: int
    negative: int
    nce: int
    sessions: int
    directed: int  # dimensions that are negated in an item that comes after its target

    @property
    def sides(self) -> int:
        """In skip-gram on sessions a position is two inputs, one for the targets on each side."""
        return 2 if self.sessions and not self.cbow else 1


class Batch(NamedTuple):
    """What is left of some ids after subsampling, with their windows and noise words."""

    rows: Int32s  # with END after each sentence
    places: Int32s  # `rows`, but with the thread's own copy for each hot one
    boosts: Float32s  # beside `rows`: its multiple of the base rate; if TARGET_ONLY, -1 minus that
    neighbours: Int32s  # [rows, 2]: how many words its window has before it, and after
    windows: Windows
    noise: Int32s  # places
    new: int  # how many of the rows are new text
    seed: int
    loss_every: int = LOSS_EVERY


class Step(NamedTuple):
    """The input vectors that are trained together."""

    inputs: Int64s  # addresses of rows, or of their stand-ins
    boosts: Float32s
    positions: Int32s  # in the batch
    starts: Int64s  # of each input's partners, and a last end
    partners: Int32s  # positions: in skip-gram the true words, and in CBOW the context
    loads: Float32s  # by a hash of the row: how far this step moves it already
    stand_ins: Float32s  # [INPUTS, 2, stride]: a mean or a negated row, and its first value
    loss: Float64s  # [2]: a sum, and the predictions in it
    stiffness: Float64s  # see `steps.measure_stiffness`


class Pairs(NamedTuple):
    """Inputs' own targets: true words, and nodes of the tree."""

    targets: Int64s  # an address, plus the label
    starts: Int64s  # of each input's targets, and a last end
    offsets: Float32s  # that NCE subtracts from the scores
    sums: Float32s  # a vector for each, whose lanes add up to the score
    gradients: Float32s


class Packed(NamedTuple):
    """Some rows, copied as matrix products take them. The two differ only for integers."""

    along: Float32s  # a lane holds neighbours in one row
    across: Float32s  # a lane holds the same place in neighbouring rows


class Noise(NamedTuple):
    """What the inputs' shared targets need."""

    targets: Int64s  # addresses
    offsets: Float32s
    rates: Float32s  # for each input
    gradients: Float32s  # [NOISE, INPUTS]
    gradient_rows: Int64s  # their addresses
    packed_inputs: Packed
    packed_targets: Packed
    packed_gradients: Packed
    columns: Float32s  # the packed inputs, transposed
    excesses: Float32s  # see `products.transpose`
    filler: Float32s  # a row of zeros, for a tile's unused places


class Upcoming(NamedTuple):
    """The next step's rows, which are brought into the cache a few at a time during this one."""

    addresses: Int64s
    cursors: Int64s  # [2]: how many are fetched, and how many are listed


class Scratch(NamedTuple):
    step: Step
    pairs: Pairs
    noise: Noise
    upcoming: Upcoming


def new_scratch(dim: int, window: int) -> Scratch:
    stride = row_stride(dim)

    def integers(size: int) -> Array:
        return np.zeros(size, np.int64)

    def floats(size: int) -> Array:
        return reserve(size, np.float32)  # which starts on a cache line

    def packed(size: int) -> Packed:
        return Packed(floats(size), floats(size))

    pairs = PAIRS + PARTNERS * (1 + 2 * MOST_DEPTH) + LINE_FLOATS
    partners = np.zeros((INPUTS + 1) * 2 * max(window, PARTNERS), np.int32)
    gradients = floats(NOISE * INPUTS)
    return Scratch(
        Step(
            integers(INPUTS), floats(INPUTS), np.zeros(INPUTS, np.int32), integers(INPUTS + 1),
            partners, floats(LOAD_SLOTS), floats(2 * INPUTS * stride), np.zeros(2), np.zeros(2),
        ),
        Pairs(
            integers(pairs), integers(INPUTS + 1), floats(pairs), floats(pairs * LINE_FLOATS),
            floats(pairs),
        ),
        Noise(
            integers(NOISE), floats(NOISE), floats(INPUTS), gradients,
            gradients.ctypes.data + 4 * INPUTS * np.arange(NOISE),
            packed(INPUTS * stride), packed(NOISE * stride), packed(NOISE * INPUTS),
            floats(INPUTS * stride), floats(INPUTS), floats(stride),
        ),
        Upcoming(integers(UPCOMING), integers(2)),
    )  # fmt: skip
