"""The training loop: threads, rates, replay, averaging, and the model it works on."""
