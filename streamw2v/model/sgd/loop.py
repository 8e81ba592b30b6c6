"""One pass of SGD over a batch, for every architecture and loss."""

from collections.abc import Callable

from numpy import float32

from streamw2v.arrays import Float32s
from streamw2v.model.sgd.paths import Paths, trace
from streamw2v.model.sgd.state import INPUTS, NOISE, TILE, Batch, Kind, Scratch
from streamw2v.model.sgd.steps import CBOW_NOISE, make_filler, measure_stiffness
from streamw2v.model.sgd.windows import ON_A_SIDE
from streamw2v.model.tree import Links
from streamw2v.model.weights import Matrices
from streamw2v.native.kernel import compiled

STRETCH = 1024  # positions that get all their rounds together, while their rows are in the cache

Descent = Callable[[Matrices, Float32s, Links, Paths, Batch, Scratch, float], None]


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
    def train(
        m: Matrices, log_odds: Float32s, links: Links, paths: Paths, batch: Batch, scratch: Scratch,
        base_rate: float,
    ) -> None:  # fmt: skip
        (inputs, outputs, nodes), (step, pairs, shared, upcoming) = m, scratch
        places, boosts, rate = batch.places, batch.boosts, float32(base_rate)
        size, window = len(places), batch.windows.within.shape[1] - 1
        rounds, stretch = plan_rounds(batch.windows.most)
        lead = stretch if rounds > 1 else 2 * INPUTS  # positions by which prefetching runs ahead
        steps = prefetched = noise_used = noise = 0
        owed = 0  # pairs of an input and a noise word, since steps take whole tiles of them
        for start in range(0, size, stretch):
            end = min(start + stretch, size)
            traced, traced_end = max(start - window, 0), min(end + max(window, lead), size)
            if tree:
                trace(links, nodes, batch.rows[traced:traced_end], paths)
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
                    if negative:
                        owed += negative * (n if cbow else step.starts[n])
                        noise = max(least_noise, (owed + n * TILE - 1) // (n * TILE) * TILE)
                        owed = max(owed - noise * n, -n * TILE)
                        noise_used = noise_used if noise_used + noise <= len(batch.noise) else 0
                    words = batch.noise[noise_used : noise_used + 2 * noise + TILE]
                    measured = 0  # inputs that add to the loss
                    if steps & (batch.loss_every - 1) == 0 and rate > 0:
                        while measured < n and step.positions[measured] < batch.new:
                            measured += 1
                        step.loss[1] += measured if cbow else step.starts[measured]
                    steps, noise_used = steps + 1, noise_used + noise

                    # 2. List the rows that later steps will need.
                    reached = start + (round * (end - start) + cursor // sides - start) // rounds
                    first = max(prefetched, start)
                    prefetched = min(min(reached, end) + lead, traced_end)
                    list_upcoming(
                        inputs, outputs, paths, first - traced, places[first:prefetched],
                        words[noise:], upcoming,
                    )  # fmt: skip

                    # 3. Train. After NOISE words the inputs are read anew, or they would overshoot.
                    for first in range(0, max(noise, 1), NOISE):
                        find_inputs(inputs, places, boosts, step, n)
                        if negative:
                            unit = pack_inputs(step.inputs, step.boosts, shared, n)
                        if not first:
                            learn_own_targets(
                                outputs, log_odds, paths, traced, places, step, pairs, upcoming, n,
                                measured, rate,
                            )  # fmt: skip
                        if negative:
                            learn_noise(
                                outputs, log_odds, words[first : min(first + NOISE, noise)], noise,
                                step, shared, upcoming, n, unit, measured, rate,
                            )  # fmt: skip
                        if has_stand_ins:
                            return_changes(inputs, places, boosts, step, n)

    return train
