PYTHON ?= python3
BIN := .venv/bin

.PHONY: train test quick lint lowest

# Open the teaching window. Options go in ARGS: make train ARGS="--env dtamer/Catch-v0"
train: .venv/train-installed
	$(BIN)/dtamer train $(ARGS)

test: .venv/dev-installed
	$(BIN)/pytest $(ARGS)

# The tests that take about a minute together.
quick: .venv/dev-installed
	$(BIN)/pytest -m "not slow and not browser" $(ARGS)

lint: .venv/dev-installed
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	$(BIN)/mypy
	$(BIN)/lint-imports

# The tests, on the lowest version of each package that pyproject.toml allows.
lowest:
	$(PYTHON) -m venv --clear .venv-lowest
	.venv-lowest/bin/pip install uv torch==2.13.0
	.venv-lowest/bin/uv pip install --python .venv-lowest --resolution lowest-direct -e '.[dev]'
	.venv-lowest/bin/pytest $(ARGS)

$(BIN)/pip:
	$(PYTHON) -m venv .venv

.venv/train-installed: pyproject.toml | $(BIN)/pip
	$(BIN)/pip install -e '.[atari,video]'
	touch $@

.venv/dev-installed: pyproject.toml | $(BIN)/pip
	$(BIN)/pip install -e '.[dev]'
	touch $@ .venv/train-installed
