"""Real servers, processes and models that the benchmarks and the tests both use."""

import sys

COMMAND = [sys.executable, "-m", "streamw2v"]
