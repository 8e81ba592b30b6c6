"""One pass of SGD over a batch, for every architecture and loss."""

from collections.abc import Callable

from numpy import float32

from streamw2v.arrays import Float32s, Int32s
from streamw2v.model.sgd.paths import FIRST_WORD, Paths, trace
from streamw2v.model.sgd.state import (
    INPUTS,
    NOISE,
    TILE,
    Batch,
    Kind,
    Noise,
    Pairs,
    Scratch,
    Step,
    Upcoming,
)
from streamw2v.model.sgd.steps import CBOW_NOISE, make_filler, measure_stiffness
from streamw2v.model.sgd.windows import ON_A_SIDE
from streamw2v.model.tree import Links
from streamw2v.model.weights import Matrices
from streamw2v.native.kernel import compiled

STRETCH = 1024  # positions that get all their rounds together, while their rows are in the cache

Descent = Callable[[Matrices, Float32s, Links, Paths, Batch, Scratch, float], None]


@compiled
def count_new(positions: Int32s, new: int) -> int:
    """How many of the first positions are in new text."""
    count = 0
    while count < len(positions) and positions[count] < new:
        count += 1
    return count


def trainer(**constants: int) -> Descent:
    """The training loop for one `Kind` of model."""
    from streamw2v.model.sgd.inputs import make_input_finder
    from streamw2v.model.sgd.noise import make_noise_learner
    from streamw2v.model.sgd.pairs import make_pair_learner
    from streamw2v.model.sgd.prefetching import make_lister

    kind = Kind(**constants)
    cbow, tree, negative, sides = kind.cbow, kind.tree, kind.negative, kind.sides
    least_noise, has_stand_ins = CBOW_NOISE if cbow else TILE, cbow + kind.directed
    fill, list_upcoming = make_filler(kind), make_lister(kind)
    find_inputs, return_changes = make_input_finder(kind)
    learn_own_targets = make_pair_learner(kind)
    pack_inputs, learn_noise = make_noise_learner(kind)

    @compiled
    def plan_rounds(on_a_side: int) -> tuple[int, int]:
        """In how many rounds a stretch's centres are taken, and how long it is."""
        if cbow and negative:  # centres that share noise words must not share their context too
            rounds = 2 * on_a_side + 2
            return rounds, min(INPUTS * rounds, STRETCH)
        return (on_a_side // ON_A_SIDE + 1 if cbow else 1), STRETCH

    @compiled
    def count_noise(n: int, predictions: int, owed: int) -> tuple[int, int]:
        """A step's noise words, in whole tiles; and the pairs with inputs that are then owed."""
        if not negative:
            return 0, 0
        owed += negative * predictions
        noise = max(least_noise, (owed + n * TILE - 1) // (n * TILE) * TILE)
        return noise, max(owed - noise * n, -n * TILE)

    @compiled
    def take_step(
        inputs: Float32s, outputs: Float32s, log_odds: Float32s, paths: Paths, to_path: int,
        places: Int32s, boosts: Float32s, words: Int32s, step: Step, pairs: Pairs, shared: Noise,
        upcoming: Upcoming, n: int, measured: int, rate: float32,
    ) -> None:  # fmt: skip
        """After NOISE of the noise `words` the inputs are read anew, or they would overshoot."""
        for first in range(0, max(len(words), 1), NOISE):
            find_inputs(inputs, places, boosts, step, n)
            if negative:
                unit = pack_inputs(step.inputs, step.boosts, shared, n)
            if not first:
                learn_own_targets(
                    outputs, log_odds, paths, to_path, places, step, pairs, upcoming, n, measured,
                    rate,
                )  # fmt: skip
            if negative:
                learn_noise(
                    outputs, log_odds, words[first : first + NOISE], len(words), step, shared,
                    upcoming, n, unit, measured, rate,
                )  # fmt: skip
            if has_stand_ins:
                return_changes(inputs, places, boosts, step, n)

    @compiled
    def train(
        m: Matrices, log_odds: Float32s, links: Links, paths: Paths, batch: Batch, scratch: Scratch,
        base_rate: float,
    ) -> None:  # fmt: skip
        (inputs, outputs, nodes), (step, pairs, shared, upcoming) = m, scratch
        places, boosts, rate = batch.places, batch.boosts, float32(base_rate)
        size, window = len(places), batch.windows.within.shape[1] - 1
        rounds, stretch = plan_rounds(batch.windows.most)
        lead = stretch if rounds > 1 else 2 * INPUTS  # positions by which prefetching runs ahead
        steps = prefetched = noise_used = owed = 0
        if tree:
            trace(links, nodes, paths.hot, 1, paths)
        for start in range(0, size, stretch):
            end = min(start + stretch, size)
            traced, traced_end = max(start - window, 0), min(end + max(window, lead), size)
            to_path = FIRST_WORD - traced
            if tree:
                trace(links, nodes, batch.rows[traced:traced_end], 0, paths)
            stiffness = measure_stiffness(outputs, places[start:end], step.stiffness)
            round, goes_on = -1, True
            while goes_on:
                round, goes_on = round + 1, False
                cursor = start + round if cbow else start * sides
                while cursor < end * sides:
                    # 1. Choose the step's inputs and noise words.
                    n, cursor, more = fill(batch, step, cursor, end, round, rounds, rate, stiffness)
                    goes_on |= more
                    if not n:
                        continue
                    noise, owed = count_noise(n, n if cbow else step.starts[n], owed)
                    noise_used = noise_used if noise_used + noise <= len(batch.noise) else 0
                    words = batch.noise[noise_used : noise_used + 2 * noise + TILE]
                    measured = 0  # inputs that add to the loss
                    if steps & (batch.loss_every - 1) == 0 and rate > 0:
                        measured = count_new(step.positions[:n], batch.new)
                        step.loss[1] += measured if cbow else step.starts[measured]
                    steps, noise_used = steps + 1, noise_used + noise

                    # 2. List the rows that later steps will need.
                    reached = start + (round * (end - start) + cursor // sides - start) // rounds
                    first = max(prefetched, start)
                    prefetched = min(min(reached, end) + lead, traced_end)
                    list_upcoming(
                        inputs, outputs, paths, first + to_path, places[first:prefetched],
                        words[noise:], upcoming,
                    )  # fmt: skip

                    # 3. Train.
                    take_step(
                        inputs, outputs, log_odds, paths, to_path, places, boosts, words[:noise],
                        step, pairs, shared, upcoming, n, measured, rate,
                    )  # fmt: skip

    return train
