"""Helpers that tests of several packages share."""

import os

import pytest


def lacking(what):
    """Skips the test for want of a real part, except in CI, where it fails."""
    (pytest.fail if os.environ.get("CI") else pytest.skip)(f"needs {what}")


def read_by_gensim(path, **options):
    """gensim's reading of a vector file. Skips the test on a Python that has no gensim."""
    return pytest.importorskip("gensim.models").KeyedVectors.load_word2vec_format(path, **options)
