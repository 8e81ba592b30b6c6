"""Models on disk: checkpoints, and word2vec files."""
