# Every target makes its own virtual environment, and needs only Python and a C++ compiler.
PYTHON ?= python3
VENV ?= .venv
BIN := $(abspath $(VENV))/bin
# Keeping the build folder means that only what changed is compiled again.
INSTALL = PATH="$(BIN):$$PATH" $(BIN)/pip install --quiet --no-build-isolation \
	-Cbuild-dir=build/$(notdir $(VENV)) $(BUILD_OPTIONS)

.PHONY: demo test lint develop test-without-openmp clean

$(BIN)/meson:
	$(PYTHON) -m venv $(VENV)
	$(BIN)/pip install --quiet "pip>=23.1" "meson-python>=0.19" "cython>=3.1" "numpy>=2.0" ninja

demo: $(BIN)/meson
	$(INSTALL) ".[lightgbm]"
	$(BIN)/fastforest demo

test: $(BIN)/meson
	$(INSTALL) ".[test]"
	$(BIN)/pytest $(PYTEST_OPTIONS)

lint: $(BIN)/meson
	$(INSTALL) ".[test,lint]"
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	$(BIN)/cython-lint fastforest
	$(BIN)/mypy

# An install that rebuilds on import, and so works from inside the checkout.
develop: $(BIN)/meson
	$(INSTALL) --editable ".[test,lint]"
	@echo "Now run: . $(VENV)/bin/activate"

test-without-openmp:
	$(MAKE) test VENV=.venv-serial BUILD_OPTIONS=-Csetup-args=-Dopenmp=disabled \
		PYTEST_OPTIONS="tests/engine --ignore tests/engine/test_neon.py"

clean:
	rm -rf build .venv .venv-*
