"""Tokens to rows: counts, admission, eviction, phrases, noise and the tree."""
