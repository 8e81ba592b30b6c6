"""The gradient of the logistic loss, which every architecture and loss shares."""

from math import log
from typing import Any

from numpy import float32

from streamw2v.arrays import Float32s
from streamw2v.native.emitter import Emitter
from streamw2v.native.instructions import call
from streamw2v.native.kernel import compiled

RUNAWAY_SCORE = 50.0  # a pair that scores beyond this is left alone, so the rows stay finite
LEAST_LIKELIHOOD = 1e-4


def gradient(e: Emitter, scores: Any, offsets: Any, labels: Any, rates: Any) -> Any:
    """rates * (labels - sigmoid(scores - offsets)), for a vector of pairs."""
    builder = e.builder
    size = call(builder, f"llvm.fabs.v{e.lanes}f32", scores.type, scores)
    is_sane = builder.fcmp_ordered("<", size, e.constant(RUNAWAY_SCORE))
    errors = builder.fsub(labels, e.sigmoid(builder.fsub(scores, offsets)))
    return builder.select(is_sane, builder.fmul(errors, rates), e.zero)


@compiled
def loss_from(gradients: Float32s, spacing: int, rate: float32) -> float:
    """A gradient is the rate times the chance that the model gave to the wrong label."""
    loss, likelihood = 0.0, 1.0
    for i in range(0, len(gradients), spacing):
        likelihood *= max(1 - abs(gradients[i]) / rate, LEAST_LIKELIHOOD)
        if likelihood < 1e-300:
            loss, likelihood = loss - log(likelihood), 1.0
    return loss - log(likelihood)
