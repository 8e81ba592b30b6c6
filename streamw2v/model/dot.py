"""The dot product of two rows, for kernels."""

from numpy import float32

from streamw2v.arrays import Float32s
from streamw2v.native.kernel import reduction


@reduction
def dot(a: Float32s, b: Float32s) -> float32:
    total = float32(0)
    for d in range(len(a)):
        total += a[d] * b[d]
    return total
