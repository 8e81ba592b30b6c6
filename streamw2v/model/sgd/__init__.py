"""Stochastic gradient descent on a batch, generated for a kind of model and a CPU.

`loop` takes the batch a step at a time, `pairs` and `noise` do a step's arithmetic, and `state`
has what they work on. These modules import numba only when they have to compile.
"""
