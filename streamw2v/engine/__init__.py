"""Threads, order and locks: the training loop that every caller uses."""
