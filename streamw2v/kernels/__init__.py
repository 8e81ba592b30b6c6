"""Compiled loops over plain arrays. Reach them through `native.Kernel`, never by import."""
