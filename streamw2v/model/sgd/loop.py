"""One pass of SGD over a batch, for every architecture and loss."""

from collections.abc import Callable

from numpy import float32

from streamw2v.arrays import Float32s, Int32s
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
    least_noise = CBOW_NOISE if cbow else TILE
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
    def choose_measured(batch: Batch, s: Scratch, n: int, steps: int, rate: float32) -> int:
        """How many of the step's first inputs add to the loss."""
        measured = 0
        if steps & (batch.loss_every - 1) == 0 and rate > 0:
            while measured < n and s.step.positions[measured] < batch.new:
                measured += 1
            s.step.loss[1] += measured if cbow else s.step.starts[measured]
        return measured

    @compiled
    def learn(
        m: Matrices, log_odds: Float32s, paths: Paths, traced: int, batch: Batch, s: Scratch,
        n: int, words: Int32s, measured: int, rate: float32,
    ) -> None:  # fmt: skip
        """One step of `n` inputs, with its noise `words`.

        The inputs are read anew for each NOISE of those. Many more gradients from where they first
        stood would overshoot, and the model would diverge.
        """
        for first in range(0, len(words) if negative else 1, NOISE):
            find_inputs(m, batch, s, n)
            if negative:
                unit = pack_inputs(s, n)
            if not first:
                learn_own_targets(m, log_odds, paths, traced, batch, s, n, measured, rate)
            if negative:
                some = words[first : first + NOISE]
                learn_noise(m, log_odds, some, len(words), s, n, unit, measured, rate)
            return_changes(m, batch, s, n)

    @compiled
    def train(
        m: Matrices, log_odds: Float32s, links: Links, paths: Paths, batch: Batch, s: Scratch,
        base_rate: float,
    ) -> None:  # fmt: skip
        rate, size, window = float32(base_rate), len(batch.rows), batch.windows.within.shape[1] - 1
        rounds, stretch = plan_rounds(batch)
        lead = stretch if rounds > 1 else 2 * INPUTS  # positions by which prefetching runs ahead
        steps = listed = drawn = owed = noise = 0
        for start in range(0, size, stretch):
            end = min(start + stretch, size)
            traced, known = max(start - window, 0), min(end + max(window, lead), size)
            if tree:
                trace(links, m.nodes, batch.rows[traced:known], paths)
            strain = rate * measure_stiffness(m.outputs, batch.places[start:end], s.step.stiffness)
            round, goes_on = -1, True
            while goes_on:
                round, goes_on = round + 1, False
                place = start + round if cbow else start * sides
                while place < end * sides:
                    n, place, has_more = fill(batch, s.step, place, end, round, rounds, strain)
                    goes_on |= has_more
                    if not n:
                        continue
                    if negative:  # enough that so many are scored for each prediction
                        owed += negative * (n if cbow else s.step.starts[n])
                        noise = max(least_noise, (owed + n * TILE - 1) // (n * TILE) * TILE)
                        owed = max(owed - noise * n, -n * TILE)
                        drawn = drawn if drawn + noise <= len(batch.noise) else 0
                    done = start + (round * (end - start) + place // sides - start) // rounds
                    first, listed = max(listed, start), min(min(done, end) + lead, known)
                    list_upcoming(m, paths, traced, batch, s, first, listed, drawn + noise, noise)
                    measured = choose_measured(batch, s, n, steps, rate)

                    words = batch.noise[drawn : drawn + noise]
                    learn(m, log_odds, paths, traced, batch, s, n, words, measured, rate)
                    steps, drawn = steps + 1, drawn + noise

    return train
