PYTHON ?= python3
BIN := .venv/bin
# llama.cpp's multimodal library is not used, and takes minutes to compile.
export CMAKE_ARGS ?= -DLLAVA_BUILD=OFF

.PHONY: run test lint install

run: install
	$(BIN)/pegboard $(ARGS)

test: lint
	$(BIN)/pytest $(ARGS)

lint: install
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	$(BIN)/mypy
	$(BIN)/lint-imports

install: .venv/.installed

.venv/.installed: pyproject.toml constraints.txt
	$(PYTHON) -m venv .venv
	$(BIN)/pip install --constraint constraints.txt --editable '.[dev]'
	touch $@
