"""One pass of SGD over a batch, for every architecture and loss."""

from collections.abc import Callable

from numpy import float32

from streamw2v.arrays import Float32s
from streamw2v.model.sgd.paths import Paths, trace
from streamw2v.model.sgd.state import INPUTS, TILE, Batch, Kind, Scratch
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
    def plan_rounds(batch: Batch) -> tuple[int, int]:
        """In how many rounds a stretch's centres are taken, and how long it is."""
        if cbow and negative:  # centres that share noise words must not share their context too
            rounds = 2 * batch.windows.most + 2
            return rounds, min(INPUTS * rounds, STRETCH)
        return (batch.windows.most // ON_A_SIDE + 1 if cbow else 1), STRETCH

    @compiled
    def train(
        m: Matrices, log_odds: Float32s, links: Links, paths: Paths, batch: Batch, scratch: Scratch,
        base_rate: float,
    ) -> None:  # fmt: skip
        (inputs, outputs, nodes), (step, pairs, shared, upcoming) = m, scratch
        places, boosts = batch.places, batch.boosts
        rate, size, window = float32(base_rate), len(batch.rows), batch.windows.within.shape[1] - 1
        rounds, stretch = plan_rounds(batch)
        lead = stretch if rounds > 1 else 2 * INPUTS  # positions by which prefetching runs ahead
        steps = listed = drawn = owed = noise = 0
        for start in range(0, size, stretch):
            end = min(start + stretch, size)
            traced, known = max(start - window, 0), min(end + max(window, lead), size)
            if tree:
                trace(links, nodes, batch.rows[traced:known], paths)
            strain = rate * measure_stiffness(outputs, places[start:end], step.stiffness)
            round, goes_on = -1, True
            while goes_on:
                round, goes_on = round + 1, False
                place = start + round if cbow else start * sides
                while place < end * sides:
                    n, place, has_more = fill(batch, step, place, end, round, rounds, strain)
                    goes_on |= has_more
                    if not n:
                        continue
                    if negative:  # enough that so many are scored for each prediction
                        owed += negative * (n if cbow else step.starts[n])
                        noise = max(least_noise, (owed + n * TILE - 1) // (n * TILE) * TILE)
                        owed = max(owed - noise * n, -n * TILE)
                        drawn = drawn if drawn + noise <= len(batch.noise) else 0
                    done = start + (round * (end - start) + place // sides - start) // rounds
                    first, listed = max(listed, start), min(min(done, end) + lead, known)
                    words = batch.noise[drawn : drawn + 2 * noise + TILE]
                    list_upcoming(
                        inputs, outputs, paths, first - traced, places[first:listed], words[noise:],
                        upcoming,
                    )  # fmt: skip
                    measured = 0  # inputs that add to the loss
                    if steps & (batch.loss_every - 1) == 0 and rate > 0:
                        while measured < n and step.positions[measured] < batch.new:
                            measured += 1
                        step.loss[1] += measured if cbow else step.starts[measured]

                    find_inputs(inputs, places, boosts, step, n)
                    if negative:
                        unit = pack_inputs(step.inputs, step.boosts, shared, n)
                    learn_own_targets(
                        outputs, log_odds, paths, traced, places, step, pairs, upcoming, n,
                        measured, rate,
                    )  # fmt: skip
                    if negative:
                        learn_noise(
                            outputs, log_odds, words[:noise], step, shared, upcoming, n, unit,
                            measured, rate,
                        )  # fmt: skip
                    if has_stand_ins:
                        return_changes(inputs, places, boosts, step, n)
                    steps, drawn = steps + 1, drawn + noise

    return train
