PYTHON ?= python3
PORT ?= 9092
BIN := .venv/bin

.PHONY: demo test test-cluster lint bench kafka

demo: .venv/installed
	$(BIN)/python examples/stdlib_text.py | $(BIN)/streamw2v train --fresh --model .cache/demo
	@for word in socket integer directory thread; do \
		echo; echo "$$ streamw2v similar $$word"; \
		$(BIN)/streamw2v similar $$word --top 6 --model .cache/demo || exit 1; \
	done

test: .venv/dev-installed
	$(BIN)/python -m pytest -m "not cluster"

test-cluster: .venv/dev-installed
	$(BIN)/python -m pytest -m cluster

lint: .venv/dev-installed
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	$(BIN)/mypy
	$(BIN)/lint-imports

bench: .venv/dev-installed
	$(BIN)/python benchmarks/speed.py headline start-up

kafka: .venv/installed
	exec $(BIN)/python benchmarks/rigs/kafka_broker.py $(PORT)

.venv/installed: pyproject.toml
	$(PYTHON) -m venv .venv
	$(BIN)/pip install --quiet --editable .
	@touch $@

.venv/dev-installed: .venv/installed
	$(BIN)/pip install --quiet --editable '.[dev]'
	@touch $@
