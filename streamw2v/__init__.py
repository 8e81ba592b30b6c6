"""A fast word2vec trainer for endless streams."""
