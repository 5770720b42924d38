# Included by the root Makefile. docs/benchmarks.md describes these targets.
PEERS ?= predictors
# -P keeps the source folder from shadowing the built package.
RUN_MODULE = PYTHONPATH=asv_bench PATH="$(BIN):$$PATH" $(BIN)/python -P -m
ASV = cd asv_bench && $(BIN)/asv

.PHONY: bench bench-quick bench-install race race-here profile

bench-install: $(BIN)/meson
	$(INSTALL) ".[bench]"

bench: bench-install
	$(ASV) machine --yes >/dev/null
	$(ASV) run --python=same --set-commit-hash "$$(git rev-parse HEAD)" $(ARGS)
	$(ASV) publish

bench-quick: export FASTFOREST_BENCH_QUICK = 1
bench-quick: bench-install
	$(ASV) machine --yes >/dev/null
	$(ASV) run --python=same --quick --show-stderr
	$(RUN_MODULE) race headline startup --workloads lgbm_rf_10 --engines source,fastforest \
		--sizes 1,1000 --rounds 1 --output asv_bench/build/quick

# The peers pin versions, so each set of them has an environment of its own.
race:
	$(MAKE) race-here VENV=.venv-$(PEERS)

race-here: bench-install
	grep -v '^#' asv_bench/peers/$(PEERS).txt | sed 's/ *#.*//' | while read -r peer; do \
		$(BIN)/pip install --quiet "$$peer" || echo "Racing without $$peer"; done
	$(RUN_MODULE) race $(ARGS)

profile: bench-install
	$(RUN_MODULE) profiles $(ARGS)
