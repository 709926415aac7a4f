PYTHON ?= python3
SWEEP ?= sweeps/paper.toml
BIN := .venv/bin

.PHONY: sweep test test-slow test-slurm test-sge lint bench findings pictures

sweep: .venv/has-base
	$(BIN)/gibbsga run "$(SWEEP)" $(if $(CLUSTER),--cluster "$(CLUSTER)")

test: .venv/has-test
	$(BIN)/pytest --numprocesses 2 --dist worksteal

test-slow: .venv/has-test
	$(BIN)/pytest --numprocesses 2 --dist worksteal -m slow

test-slurm: .venv/has-test
	tests/slurm/with-slurm $(BIN)/pytest -m slurm tests/slurm

test-sge: .venv/has-test
	tests/sge/with-sge $(BIN)/pytest tests/sge

lint: .venv/has-lint
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	$(BIN)/mypy
	$(BIN)/lint-imports

bench: .venv/has-bench
	$(BIN)/python benchmarks/run.py $(ONLY)

findings: .venv/has-base
	$(BIN)/python docs/making/findings.py

pictures: .venv/has-base
	$(BIN)/python docs/making/examples.py
	$(BIN)/python docs/making/window_rule.py

.venv/has-base: pyproject.toml
	@$(PYTHON) -c 'import sys; sys.exit(sys.version_info < (3, 14) and "gibbsga needs Python 3.14 or later; name one, as in: make PYTHON=python3.15")'
	$(PYTHON) -m venv .venv
	$(BIN)/python -m pip install --quiet --editable .
	@touch $@

.venv/has-%: .venv/has-base
	$(BIN)/python -m pip install --quiet --editable ".[$*]"
	@touch $@
