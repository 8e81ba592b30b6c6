"""Relates a term that has no vector to known words, by its letters."""
