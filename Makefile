PYTHON ?= python$(shell cat .python-version)
# gensim builds on no later one, so the comparisons with it have an environment of their own.
GENSIM_PYTHON ?= python3.13
PORT ?= 9092
BIN := .venv/bin
GENSIM := .cache/gensim
# Processes. Four suit even two cores, since many tests wait for a server or a timer.
JOBS ?= 4
PYTEST := -m pytest --numprocesses $(JOBS) --dist loadgroup

.PHONY: demo test test-cluster test-gensim lint bench kafka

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
	$(BIN)/python -m pytest -m cluster

test-gensim: $(GENSIM)/installed
	$(GENSIM)/bin/python $(PYTEST) $(shell grep -rl gensim tests --include 'test_*.py')

lint: .venv/dev-installed
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	$(BIN)/mypy
	$(BIN)/lint-imports

bench: $(GENSIM)/installed
	$(GENSIM)/bin/python benchmarks/speed.py headline start-up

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

$(GENSIM)/installed: pyproject.toml
	$(GENSIM_PYTHON) -m venv $(GENSIM)
	$(GENSIM)/bin/pip install --quiet --editable '.[dev]'
	@touch $@
