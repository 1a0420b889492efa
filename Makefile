PYTHON ?= python3
BIN := .venv/bin
# llama.cpp's multimodal library is not used, and takes minutes to compile.
export CMAKE_ARGS ?= -DLLAVA_BUILD=OFF

.PHONY: run test lint docs install

run: install
	$(BIN)/pegboard $(ARGS)

# The tests start hundreds of processes, which would each compile the source.
test: lint .servers/.installed .servers/llama/bin/llama-server
	PYTHONDONTWRITEBYTECODE= $(BIN)/pytest $(ARGS)

lint: install
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	$(BIN)/mypy
	$(BIN)/lint-imports

docs: install
	$(BIN)/python scripts/reference.py docs/reference.md

install: .venv/.installed

.venv/.installed: pyproject.toml constraints.txt
	$(PYTHON) -m venv .venv
	$(BIN)/pip install --constraint constraints.txt --editable '.[dev]'
	touch $@

# The reference MCP servers that the tests run. They bring their own version of the SDK, so they live apart.
.servers/.installed: tests/servers/requirements.txt tests/servers/packages.txt
	$(PYTHON) -m venv .servers
	.servers/bin/pip install --quiet --requirement tests/servers/requirements.txt
	npm install --prefix .servers --no-audit --no-fund --no-package-lock --no-save $$(cat tests/servers/packages.txt)
	touch $@

# The real server that the remote engine is tested against.
.servers/llama/bin/llama-server: | .servers/.installed
	@command -v micromamba >/dev/null || { echo "The tests need micromamba, to install llama-server from conda-forge. Install it, or link your own llama-server at $@." >&2; exit 1; }
	micromamba create --yes --quiet --prefix "$(CURDIR)/.servers/llama" --override-channels --channel conda-forge 'llama.cpp=9222=cpu*'
