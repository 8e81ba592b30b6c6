"""Cuts a batch into steps: the inputs that are trained together, and the partners of each."""

from collections.abc import Callable
from math import sqrt

from numpy import float32, uint64

from streamw2v.arrays import Float32s, Float64s, Int32s
from streamw2v.model.dot import dot
from streamw2v.model.sgd.state import INPUTS, LOAD_SLOTS, NOISE, PARTNERS, TILE, Batch, Kind, Step
from streamw2v.model.sgd.windows import ON_A_SIDE, pattern_at
from streamw2v.native.kernel import compiled
from streamw2v.settings import Settings

# A step's gradients all come from where the rows stood before it, so a row with too many pairs in
# one step overshoots. Its load is those pairs, times its rate and the stiffness.
MOST_LOAD = 1.6  # of one sighting
MOST_SIGHTINGS = 2.0  # of one row, at that load
LEAST_STIFFNESS = 2.0
USUAL_RATE = 0.03  # up to which steps have their full size
CBOW_NOISE = 12  # words in a step, at least; fewer would each be pushed too far at once
MOST_NOISE = 2**22  # words drawn for a batch; wide windows with many negatives would take gigabytes
SAMPLED = 8  # pairs of neighbours in each stretch, from which the stiffness is measured
SPAN = 64  # such pairs in its running mean


def noise_needed(settings: Settings, positions: int, pairs: int) -> int:
    """How many noise words a batch's steps take. If these are too few, they come again."""
    if not settings.uses_noise:
        return 0
    is_cbow, steps = settings.architecture == "cbow", positions // INPUTS + 2
    predictions = (positions if is_cbow else pairs) // INPUTS + 2 * PARTNERS
    wanted = settings.negative * predictions + steps * (CBOW_NOISE if is_cbow else TILE)
    return min(wanted, MOST_NOISE)


@compiled
def at_rate(size: int, rate: float32) -> int:
    """A step's size, or less if the rate would move the targets that it shares too far at once."""
    return max(1, int(size * USUAL_RATE / max(float(rate), USUAL_RATE) + 0.5))


@compiled
def measure_stiffness(outputs: Float32s, rows: Int32s, means: Float64s) -> float32:
    """About how far one pair's update of an input moves its other pairs' scores, at a rate of 1.

    That is the product of neighbours' output rows. It grows as a model matures, and is highest in
    logs and small vocabularies. `means` has how many were seen, and their mean square.
    """
    for p in range(0, len(rows) - 1 if len(outputs) else 0, len(rows) // SAMPLED + 1):
        if min(rows[p], rows[p + 1]) >= 0:
            product = dot(outputs[uint64(rows[p])], outputs[uint64(rows[p + 1])])
            means[0] = min(means[0] + 1, SPAN)
            means[1] += (product * product - means[1]) / means[0]
    return float32(max(LEAST_STIFFNESS, sqrt(means[1])))


@compiled
def _list_neighbours(batch: Batch, p: int, passed: int, most: int, step: Step, at: int) -> int:
    """Lists at `most` so many on each side, after those `passed`, with no branches."""
    n = 0
    for side in range(2):
        pattern = pattern_at(batch.seed, p, side)
        for i in range(ON_A_SIDE):
            gap = batch.windows.gaps[pattern, uint64(passed + i)]
            step.partners[uint64(at + n + i)] = p + gap * (2 * side - 1)
        n += min(max(batch.neighbours[uint64(p), side] - passed, 0), most)
    return int(n * (batch.boosts[uint64(p)] >= 0))


@compiled
def _may_pair(batch: Batch, input: int, target: int, sessions: int) -> bool:
    boost = batch.boosts[uint64(input)]
    if not sessions:
        return bool(boost >= 0)
    is_new = max(boost, batch.boosts[uint64(target)]) >= 0  # history learns only beside a new item
    return bool(is_new & (batch.rows[uint64(input)] != batch.rows[uint64(target)]))


@compiled
def _list_side(
    batch: Batch, p: int, side: int, first: int, last: int, is_context: bool, sessions: int,
    step: Step, at: int,
) -> int:  # fmt: skip
    """Lists the `first` to `last` neighbours on a side, if they may pair with position `p`."""
    n, pattern = 0, pattern_at(batch.seed, p, side)
    for i in range(first, min(batch.neighbours[uint64(p), side], last)):
        gap = batch.windows.gaps[pattern, uint64(i)]
        partner = step.partners[uint64(at + n)] = p + gap * (2 * side - 1)
        input, target = (partner, p) if is_context else (p, partner)
        n += _may_pair(batch, input, target, sessions)
    return n


def make_filler(kind: Kind) -> Callable[..., tuple[int, int, bool]]:
    cbow, sessions, sides = kind.cbow, kind.sessions, kind.sides
    # On a side, in a round: about as many as one product has noise words for.
    most_gaps = max(1, min(ON_A_SIDE, (NOISE + 2) // (2 * kind.negative or 1)))

    @compiled
    def fill(
        batch: Batch, step: Step, cursor: int, end: int, round: int, rounds: int, rate: float32,
        stiffness: float32,
    ) -> tuple[int, int, bool]:  # fmt: skip
        """Returns how many inputs it took, where it stopped, and whether any needs another round.

        `cursor` is a position; in skip-gram on sessions, twice that plus a side. A round of
        skip-gram takes as many of each window's gaps as the input can bear, and one of CBOW takes
        every `rounds`-th centre.
        """
        n, at, goes_on = 0, 0, bool(cbow and round + 1 < rounds)
        most_inputs, unit = at_rate(INPUTS, rate), rate * stiffness / float32(MOST_LOAD)
        while cursor < end * sides and n < most_inputs:
            p = cursor >> (sides - 1)
            boost = max(batch.boosts[uint64(p)], float32(-1) - batch.boosts[uint64(p)])
            if cbow:
                count, most = 0, batch.windows.most
                for side in range(2):
                    count += _list_side(batch, p, side, 0, most, True, sessions, step, at + count)
                pairs = min(count, ON_A_SIDE)
            else:
                most = int(max(float32(1), min(float32(0.5) / (boost * unit), float32(most_gaps))))
                passed = round * most
                widest = max(batch.neighbours[uint64(p), 0], batch.neighbours[uint64(p), 1])
                goes_on |= widest > passed + most
                if round and widest <= passed:
                    cursor += 1
                    continue
                if sessions:
                    side, last = cursor & 1, passed + most
                    pairs = count = _list_side(batch, p, side, passed, last, False, 1, step, at)
                else:
                    pairs = count = _list_neighbours(batch, p, passed, most, step, at)
            slot = uint64(batch.rows[uint64(p)] & (LOAD_SLOTS - 1))
            load = float32(pairs) * boost * unit
            if min(step.loads[slot], step.loads[slot] + load - float32(MOST_SIGHTINGS)) > 0:
                break
            step.loads[slot] += load
            step.positions[uint64(n)], step.boosts[uint64(n)] = p, boost
            n, at = n + (count > 0), at + count
            step.starts[uint64(n)] = at
            cursor += rounds if cbow else 1
        for i in range(n):
            step.loads[uint64(batch.rows[uint64(step.positions[i])] & (LOAD_SLOTS - 1))] = 0
        return n, cursor, goes_on

    return fill
