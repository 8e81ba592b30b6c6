"""Helpers that tests of several packages share."""

import os

import pytest


def lacking(what):
    """Skips the test for want of a real part, except in CI, where it fails."""
    (pytest.fail if os.environ.get("CI") else pytest.skip)(f"needs {what}")
