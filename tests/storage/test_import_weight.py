"""What `import fastforest`, and serving a saved model, make a process import."""

import sys

from support.model_files import KEPT, run_python
from support.random_forests import random_forest

# Each of these takes milliseconds, of the 30 that the import may add to NumPy's.
SLOW = {"asyncio", "concurrent", "email", "importlib.metadata", "json", "logging", "tempfile"}
SLOW |= {"multiprocessing", "numpy.ma", "numpy.random", "subprocess"}
ON_DEMAND = {"_cli", "_estimators", "_storage", "_tuning", "distributed", "onnx"}
ON_DEMAND |= {"_model.build", "_engine.kernels.registry", "_engine.lookups", "_inputs.sparse"}


def imported_by(code):
    """The modules that `code` adds to those of NumPy, in a new process."""
    script = f"import sys, numpy\nold = set(sys.modules)\n{code}\nprint(*sys.modules.keys() - old)"
    child = run_python(script, KEPT / "version_1")
    assert child.returncode == 0, child.stderr
    return set(child.stdout.split())


def other_packages(modules):
    packages = {name.partition(".")[0] for name in modules} - sys.stdlib_module_names
    return {name for name in packages if "cython" not in name} - {"fastforest", "numpy"}


def test_the_import_needs_only_numpy():
    modules = imported_by("import fastforest")
    assert "fastforest._predictor" in modules
    assert not other_packages(modules)
    assert not modules & (SLOW | {f"fastforest.{name}" for name in ON_DEMAND})


def test_the_import_compiles_no_methods_for_dataclasses():
    imported_by(
        "import dataclasses, fastforest\n"
        "ours = [m for name, m in sys.modules.items() if name.startswith('fastforest.')]\n"
        "kinds = [k for m in ours for k in vars(m).values() if dataclasses.is_dataclass(k)]\n"
        "assert kinds and not any(kind.__dataclass_params__.init for kind in kinds)"
    )


def test_saved_and_pickled_models_need_no_source_library():
    modules = imported_by(
        "import fastforest, glob, pickle\n"
        "for path in glob.glob('*.ff'):\n"
        "    model = pickle.loads(pickle.dumps(fastforest.load(path, mmap=True)))\n"
        "    if not (rows := numpy.load(path[:-2] + 'npz')['rows']).dtype.names:\n"
        "        model.predict(rows)\n"
    )
    assert "fastforest._storage" in modules
    assert not other_packages(modules)
    adapters = {name.split(".")[2] for name in modules if name.startswith("fastforest._sources.")}
    assert not adapters & {"lightgbm", "onnx", "sklearn", "xgboost"}


def test_a_model_imports_no_kernel_that_its_trees_rule_out(tmp_path):
    random_forest(n_trees=9, n_leaves=31).predictor().save(tmp_path / "model.ff")
    modules = imported_by(f"import fastforest; fastforest.load({str(tmp_path / 'model.ff')!r})")
    kernels = {name.removeprefix("fastforest._engine.kernels.") for name in modules}
    assert "sweep" in kernels
    assert not kernels & {"symmetric", "fixed", "indicators", "set_rings"}
