"""A model's state, and the kernels that count and train. Nothing here takes a lock."""
