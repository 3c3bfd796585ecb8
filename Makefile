PYTHON ?= python3
BIN := .venv/bin
DEMO_INSTALL := $(BIN)/uv pip install --quiet --python $(BIN)/python -c constraints.txt -e ".[local,studio]"

.PHONY: demo test lint install constraints reference site

demo: | $(BIN)/uv
	@# Without a GPU, PyTorch's own index has a far smaller torch. Not every network reaches it.
	$(DEMO_INSTALL) --torch-backend auto 2>/dev/null || $(DEMO_INSTALL)
	$(BIN)/anchor demo

test: install
	@# Where Python may not write bytecode, each process that a test starts would compile all again.
	PYTHONDONTWRITEBYTECODE= $(BIN)/pytest -n auto --maxprocesses 4 --dist loadgroup

lint: install node_modules/.installed
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	$(BIN)/mypy
	$(BIN)/lint-imports
	npm run --silent lint

site: install
	$(BIN)/mkdocs build

reference: install
	PYTHONPATH=tests $(BIN)/python -m support.reference
	PYTHONPATH=tests $(BIN)/python -m support.interface
	$(BIN)/python -m anchor_av.formats.schema > docs/item.schema.json

install: .venv/.installed

$(BIN)/uv:
	$(PYTHON) -m venv .venv
	$(BIN)/python -m pip install --quiet uv

.venv/.installed: pyproject.toml constraints.txt | $(BIN)/uv
	$(BIN)/uv pip install --python $(BIN)/python -c constraints.txt -e . --all-extras -r pyproject.toml \
		--group dev
	touch $@

node_modules/.installed: package.json
	npm install --silent --no-package-lock --no-audit --no-fund
	touch $@

constraints: | $(BIN)/uv
	$(BIN)/uv pip compile --quiet pyproject.toml --all-extras --group dev --universal \
		--python-version 3.11 --no-header --no-annotate -o constraints.txt
