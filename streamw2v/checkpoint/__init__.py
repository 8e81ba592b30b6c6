"""The model directory: atomic writes, reading, versions and the lock."""
