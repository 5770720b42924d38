"""The groups of figures. Each is one command, one JSON file and one page of tables."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from functools import partial

from benchmarks.common import explainers, workloads
from benchmarks.common.runtimes import OURS, SOURCE, is_ours

from race import heat, scaling, startup, tables
from race.report import Plan, Record, Report
from race.tasks import TASKS

_FOUR_SIZES = (1, 32, 1000, 100_000)
_WIDE_SIZES = (1, 32, 1000, 20_000)
_SHAPE_SIZES = (1, 2, 8, 32, 200, 1000, 10_000)


@dataclass(frozen=True, kw_only=True)
class Group:
    about: str
    workloads: Sequence[str]
    measure: Callable[[str, Plan], Record]
    summary: Callable[[Report], str]
    task: str | None = None
    """Set if engines race each other, which adds a table per workload and a chart."""
    known_engines: Sequence[str] = (OURS,)
    engines: Sequence[str] = (OURS,)
    sizes: Sequence[int] = (1,)
    threads: int = 1


def _contest(
    about: str,
    names: Sequence[str],
    sizes: Sequence[int],
    task: str = "predict",
    engines: Sequence[str] = (),
) -> Group:
    known = list(TASKS[task].engines)
    return Group(
        about=about,
        workloads=names,
        measure=partial(heat.measure, task),
        summary=tables.leads,
        task=task,
        known_engines=known,
        engines=engines or [engine for engine in known if engine == OURS or not is_ours(engine)],
        sizes=sizes,
    )


def all_groups(n_cores: int, slower_isas: Sequence[str]) -> dict[str, Group]:
    headline = list(workloads.HEADLINE)
    peers = [engine for engine in TASKS["predict"].engines if not is_ours(engine)]
    return {
        "headline": _contest(
            "everyday models, every peer and every instruction set",
            headline,
            _FOUR_SIZES,
            engines=[*peers, OURS, *(f"{OURS}_{isa}" for isa in slower_isas)],
        ),
        "shapes": _contest("unusual models and batch sizes", [*workloads.SHAPES], _SHAPE_SIZES),
        "sparse": _contest(
            "TF-IDF rows of 50,000 columns",
            [*workloads.SPARSE],
            _WIDE_SIZES,
            engines=(SOURCE, OURS),
        ),
        "single": _contest(
            "one tree over many features or classes",
            [*workloads.SINGLE_TREES],
            _WIDE_SIZES,
            engines=(SOURCE, OURS),
        ),
        "files": _contest(
            "the LightGBM files in --models", [*workloads.model_files()], _SHAPE_SIZES
        ),
        "catboost": _contest(
            "symmetric trees, and target statistics of text columns",
            [*workloads.CATBOOST],
            _FOUR_SIZES,
            engines=[SOURCE, "onedal", "lignum", OURS],
        ),
        "formats": _contest("one model in XGBoost and in ONNX", [*workloads.FORMATS], _FOUR_SIZES),
        "frames": _contest(
            "pandas frames of 30 columns", [*workloads.FRAMES], (1, 1000), engines=(SOURCE, OURS)
        ),
        "shap": _contest(
            "SHAP values",
            explainers.WORKLOADS,
            (1, 1000),
            task="shap",
        ),
        "interactions": _contest(
            "SHAP interaction values", explainers.SMALL_WORKLOADS, (200,), task="interactions"
        ),
        **{
            f"background_{n_rows}": _contest(
                f"interventional SHAP values against {n_rows:,} rows",
                explainers.SMALL_WORKLOADS,
                (1000,),
                task=f"background_{n_rows}",
                # shap's time grows with the background, to many minutes.
                engines=() if n_rows <= 100 else ("woodelf", OURS),
            )
            for n_rows in explainers.BACKGROUND_SIZES
        },
        "spread": Group(
            about="predict with return_std against predict",
            workloads=("rf_iris_4", "rf_iris_50_multi", "rf_grown", "rf_deep", "lgbm_rf_1000"),
            measure=scaling.measure_spread,
            summary=scaling.spread_table,
            sizes=_FOUR_SIZES,
        ),
        "threads": Group(
            about="two threads against one, and against two processes",
            workloads=headline,
            measure=scaling.measure_threads,
            summary=scaling.threads_table,
            sizes=(1, 8, 32, 128, 512, 1000, 4000, 10_000, 100_000),
            threads=2,
        ),
        "startup": Group(
            about="the time of the import and to the first answer",
            workloads=(
                *workloads.GROWING_FORESTS,
                "lgbm_multiclass",
                "rf_deep",
                *workloads.FORMATS,
            ),
            measure=startup.measure_time,
            summary=startup.time_table,
            known_engines=startup.ENGINES,
            engines=startup.ENGINES,
            threads=n_cores,
        ),
        "memory": Group(
            about="bytes per node, held and while converting",
            workloads=("rf_deep", "rf_deep_classifier", "lgbm_200x255", "lgbm_rf_10000"),
            measure=startup.measure_memory,
            summary=startup.memory_table,
            threads=n_cores,
        ),
    }
