# The targets make and share one virtual environment, and need only Python and a C++ compiler.
PYTHON ?= python3
VENV ?= .venv
BIN := $(abspath $(VENV))/bin
# Keeping the build folder means that only what changed is compiled again.
BUILD ?= build/$(patsubst .%,%,$(notdir $(VENV)))
# setuptools is for pyspark, which comes without a wheel.
BUILD_TOOLS = "pip>=23.1" "meson-python>=0.19" "cython>=3.1" "numpy>=2.0" ninja "setuptools>=70.1"
PIP_INSTALL = PATH="$(BIN):$$PATH" $(BIN)/pip install --quiet --no-compile --no-build-isolation
INSTALL = $(PIP_INSTALL) -Cbuild-dir=$(BUILD) $(BUILD_OPTIONS)
EXTRAS ?= test lint dask spark docs bench
# Without PYTHONSAFEPATH, a Python that a test starts would import the unbuilt source folder.
PYTEST = PYTHONSAFEPATH=1 $(BIN)/pytest
unexport PYTHONPATH
# pip is told not to compile whole libraries, so Python must keep what it compiles on import.
unexport PYTHONDONTWRITEBYTECODE

# A variant of the package goes in a folder of its own, and borrows the environment's libraries.
variant = $(abspath $(BUILD))-$(1)-site
install_variant = rm -rf $(call variant,$(1)) && \
	$(PIP_INSTALL) --no-deps --target $(call variant,$(1)) -Cbuild-dir=$(BUILD)-$(1) $(2) .
ENGINE = fastforest/_engine/driver/engine$(shell $(BIN)/python -c \
	'import sysconfig; print(sysconfig.get_config_var("EXT_SUFFIX"))')
# That test compiles its own program, which is the same for every variant.
NOT_EMULATED = --deselect tests/engine/test_emulated.py
THREADED_TESTS = tests/engine tests/explain tests/runtime tests/tuning
KERNEL_TESTS = tests/engine tests/explain/test_exactness.py
# The files with tests that need releases too new for Python 3.11.
NEWEST_TESTS = $(shell grep -rlE 'scikit-learn>=1\.10|xgboost>=3\.[34]' tests --include='test_*.py')
SANITIZER_OPTIONS = -Csetup-args=-Db_sanitize=address,undefined -Csetup-args=-Db_lundef=false \
	-Csetup-args=-Dbuildtype=plain \
	-Csetup-args=-Dcpp_args='-O1 -g1 -fno-omit-frame-pointer -fno-sanitize-recover=all'
# Instrumented kernels are many times slower, so Ctrl-C cannot be answered within a second.
NOT_INTERRUPTED = --deselect tests/runtime/test_interrupts.py
# The code that reads files, records and Arrow data, and the kernels.
QUICK_SANITIZED_TESTS = tests/engine tests/model tests/storage \
	$(addprefix tests/inputs/,test_records.py test_sharing.py test_text.py) \
	$(wildcard tests/sources/*/test_files.py)

ifneq ($(words $(BIN)),1)
$(error make cannot use a path with spaces. Put the environment elsewhere: make VENV=/tmp/venv ...)
endif

.PHONY: help demo test test-distributed test-without-openmp test-clang test-avx512 lint docs \
	sanitize sanitize-quick release-check environment develop editable clean
# Targets that share an environment would install over each other.
.NOTPARALLEL:

help:
	@sed -n 's/^\([a-z-]*\):.*## /\1|/p' $(MAKEFILE_LIST) | awk -F'|' '{printf "%-21s%s\n", $$1, $$2}'

$(BIN)/meson:
	@$(PYTHON) -c 'import sys; sys.version_info >= (3, 11) or sys.exit("fastforest needs Python 3.11 or later. Name one: make PYTHON=python3.11 ...")'
	$(PYTHON) -m venv $(VENV)
	$(BIN)/pip install --quiet --no-compile $(BUILD_TOOLS)

demo: $(BIN)/meson ## Build, then race scikit-learn and LightGBM on real data
	$(INSTALL) ".[lightgbm]"
	$(BIN)/fastforest demo

test: $(BIN)/meson ## Build, then run the tests
	$(INSTALL) ".[test]"
	$(PYTEST) $(PYTEST_OPTIONS)

test-distributed: $(BIN)/meson ## Test on local Dask and Spark clusters (needs Java)
	$(INSTALL) ".[test,dask,spark]"
	$(PYTEST) tests/distributed $(PYTEST_OPTIONS)

test-without-openmp: $(BIN)/meson ## Build without OpenMP, then test what would use it
	$(INSTALL) ".[test]"
	$(call install_variant,serial,-Csetup-args=-Dopenmp=disabled)
	PYTHONPATH=$(call variant,serial) $(BIN)/fastforest demo
	PYTHONPATH=$(call variant,serial) $(BIN)/python -P \
		-c 'import fastforest; fastforest.show_config()' | grep '^OpenMP: *no'
	PYTHONPATH=$(call variant,serial) $(PYTEST) $(NOT_EMULATED) $(THREADED_TESTS) $(PYTEST_OPTIONS)

test-clang: ## Build with Clang, then test the kernels and the newest libraries' models
	CXX=clang++ $(MAKE) environment VENV=$(VENV)-clang EXTRAS=test \
		BUILD_OPTIONS="-Csetup-args=-Doptimization=1 -Csetup-args=-Dopenmp=enabled"
	$(MAKE) test VENV=$(VENV)-clang INSTALL=: \
		PYTEST_OPTIONS='$(NOT_EMULATED) $(KERNEL_TESTS) $(NEWEST_TESTS) $(PYTEST_OPTIONS)'

# Only the engine is built again. It takes its place in a copy of the installed package.
test-avx512: $(BIN)/meson ## Test the AVX-512 kernels on any CPU (needs SIMDe)
	$(INSTALL) ".[test]"
	PATH="$(BIN):$$PATH" meson setup --reconfigure $(BUILD)-avx512 -Demulate_avx512=true -Doptimization=1
	PATH="$(BIN):$$PATH" ninja -C $(BUILD)-avx512 --quiet $(ENGINE)
	rm -rf $(call variant,avx512) && mkdir $(call variant,avx512)
	cp -R $(VENV)/lib/python*/site-packages/fastforest $(call variant,avx512)
	cp $(BUILD)-avx512/$(ENGINE) $(call variant,avx512)/$(ENGINE)
	PYTHONPATH=$(call variant,avx512) $(BIN)/python -P \
		-c 'from fastforest._engine import default_isa; assert default_isa() == "avx512"'
	PYTHONPATH=$(call variant,avx512) $(PYTEST) $(NOT_EMULATED) $(KERNEL_TESTS) $(PYTEST_OPTIONS)

lint: $(BIN)/meson ## Run ruff, cython-lint, import-linter and mypy
	$(INSTALL) ".[test,lint]"
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	PATH="$(BIN):$$PATH" cython-lint fastforest
	$(BIN)/lint-imports --no-cache
	$(BIN)/mypy

docs: $(BIN)/meson ## Build the manual
	$(INSTALL) ".[docs]"
	$(BIN)/mkdocs build --strict

# pytest leaves the real standard error alone, or it would swallow a sanitizer's last words.
sanitize: $(BIN)/meson ## Run the tests under ASan and UBSan (needs Linux and GCC)
	$(INSTALL) ".[test]"
	$(call install_variant,sanitized,$(SANITIZER_OPTIONS))
	tools/sanitized $(call variant,sanitized) $(BIN)/python -m pytest --capture=sys \
		-p no:cacheprovider $(NOT_EMULATED) $(NOT_INTERRUPTED) $(SANITIZED_TESTS) $(PYTEST_OPTIONS)

sanitize-quick: SANITIZED_TESTS = $(QUICK_SANITIZED_TESTS)
sanitize-quick: sanitize ## The same, for the readers and kernels alone

release-check: ## Check the packages, old dependencies and all that is slow; STEPS picks some
	tools/release-check $(STEPS)

# uv installs this many libraries much faster than pip. The other targets keep to pip, which
# follows the user's settings for mirrors.
environment: $(BIN)/meson ## Install the package with all that CI needs, or with EXTRAS
	$(BIN)/pip install --quiet uv
	UV_SYSTEM_CERTS=1 $(BIN)/uv pip install --quiet --python $(BIN)/python \
		--requirements pyproject.toml $(addprefix --extra=,$(EXTRAS))
	$(INSTALL) --no-deps .

# It has its own environment, since every other target replaces the installed package.
develop: ## Install so that importing rebuilds, which works from inside the checkout
	$(MAKE) editable VENV=$(VENV)-develop

editable: $(BIN)/meson
	$(INSTALL) --editable ".[test,lint]"
	@echo "Now run: . $(VENV)/bin/activate"

clean: ## Remove the environments and all that was built
	rm -rf build dist site .venv .venv-*

-include asv_bench/targets.mk
