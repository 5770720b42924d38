"""The time to the first prediction."""

import tempfile
from pathlib import Path

import fastforest

from .common import probe, workloads
from .common.runtimes import OURS, SOURCE
from .common.suite import choices, load


class _FirstAnswer:
    number = 1
    warmup_time = 0

    def time_first_answer(self, *_: object) -> None:
        self.open_model()(self.row)


class FromLightGBMFile(_FirstAnswer):
    param_names = ("workload", "runtime")
    params = (
        choices([*workloads.GROWING_FORESTS, "lgbm_multiclass"], ["lgbm_rf_10"]),
        choices(["lightgbm", "lleaves", OURS], ["lleaves", OURS]),
    )
    timeout = 1800  # lleaves compiles for minutes

    def setup(self, name: str, runtime: str) -> None:
        workload = load(name)
        self.row = workload.X[:1]
        with workloads.skipping_missing_packages():
            self.open_model = probe.opener(runtime, str(workload.booster_file()), 1)


class FromXGBoostOrONNXFile(_FirstAnswer):
    param_names = ("format", "runtime")
    params = (choices(["json", "ubj", "onnx"], ["ubj"]), [SOURCE, OURS])
    timeout = 600

    def setup(self, suffix: str, runtime: str) -> None:
        workload, self.folder = load("xgb_500x6"), tempfile.TemporaryDirectory()
        path = Path(self.folder.name, f"model.{suffix}")
        with workloads.skipping_missing_packages():
            if suffix == "onnx":
                path = load("onnx_500x6").onnx_file()
            else:
                workload.booster.save_model(path)
            library = "onnx" if suffix == "onnx" else "xgboost"
            self.open_model = probe.opener(library if runtime == SOURCE else runtime, str(path), 1)
        self.row = workload.X[:1].astype("float32")

    def teardown(self, *_: object) -> None:
        self.folder.cleanup()


class FromSavedFile(_FirstAnswer):
    param_names = ("workload", "way")
    params = (choices(["rf_deep"], ["rf_iris_4"]), choices(["saved", "mapped"], ["mapped"]))

    def setup(self, name: str, way: str) -> None:
        workload, self.folder = load(name), tempfile.TemporaryDirectory()
        fastforest.load(workload.model).save(path := Path(self.folder.name, name))
        self.row, self.open_model = workload.X[:1], probe.opener(way, str(path), 1)

    def teardown(self, *_: object) -> None:
        self.folder.cleanup()


def timeraw_import() -> tuple[str, str]:
    """What fastforest adds to NumPy's import."""
    return "import fastforest", "import numpy"
