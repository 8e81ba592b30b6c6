PYTHON ?= python3
PORT ?= 9092
BIN := .venv/bin
OLDEST := .cache/oldest
# Processes. Four suit even two cores, since many tests wait for a server or a timer.
JOBS ?= 4
PYTEST := -m pytest --numprocesses $(JOBS) --dist loadgroup

.PHONY: demo test test-cluster test-oldest lint bench kafka

demo: .venv/installed
	$(BIN)/python examples/stdlib_text.py | $(BIN)/streamw2v train --fresh --model .cache/demo
	@for word in socket integer directory thread; do \
		echo; echo "$$ streamw2v similar $$word"; \
		$(BIN)/streamw2v similar $$word --top 6 --model .cache/demo || exit 1; \
	done

test: .venv/dev-installed
	$(BIN)/python $(PYTEST) -m "not cluster"

# Ray is started in a network namespace of its own, which needs root.
test-cluster: .venv/dev-installed
	$(BIN)/python -m pytest --numprocesses 2 --dist loadgroup -m cluster

# Its own kernel cache, or machine code from a newer numba could stand in for the oldest one's.
test-oldest: $(OLDEST)/installed
	NUMBA_CACHE_DIR=$(abspath $(OLDEST))/kernels $(OLDEST)/bin/python $(PYTEST) -m "not cluster"

lint: .venv/dev-installed
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	$(BIN)/mypy
	$(BIN)/lint-imports

bench: .venv/dev-installed
	$(BIN)/python benchmarks/speed.py headline start-up

kafka: .venv/installed
	exec $(BIN)/python benchmarks/rigs/kafka_broker.py $(PORT)

# pip writes no bytecode for an editable package, nor does Python under PYTHONDONTWRITEBYTECODE.
.venv/installed: pyproject.toml
	$(PYTHON) -m venv .venv
	$(BIN)/pip install --quiet --editable .
	$(BIN)/python -m compileall -q streamw2v
	@touch $@

.venv/dev-installed: .venv/installed
	$(BIN)/pip install --quiet --editable '.[dev]'
	@touch $@

# Every dependency at its floor: "name>=1.2" in pyproject.toml becomes "name==1.2".
# Use Python 3.11, since some of those versions have no wheels for later ones.
$(OLDEST)/installed: pyproject.toml
	$(PYTHON) -m venv --clear $(OLDEST)
	$(PYTHON) -c 'import sys, tomllib; \
		print(*tomllib.load(sys.stdin.buffer)["project"]["dependencies"], sep="\n")' \
		< pyproject.toml | sed 's/>=/==/' > $(OLDEST)/floors.txt
	@! grep -v == $(OLDEST)/floors.txt || { echo "Give these a floor in pyproject.toml."; exit 1; }
	$(OLDEST)/bin/pip install --quiet --requirement $(OLDEST)/floors.txt --editable '.[test]'
	@touch $@
