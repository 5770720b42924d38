"""What a figure was measured on."""

import platform
from importlib import metadata
from pathlib import Path

_PACKAGES = (
    "numpy",
    "scikit-learn",
    "lightgbm",
    "xgboost",
    "xgboost-cpu",
    "onnxruntime",
    "lleaves",
    "tl2cgen",
    "scikit-learn-intelex",
    "pylignum",
    "shap",
    "woodelf-explainer",
    "py-spy",
)


def describe() -> dict[str, str]:
    """The processor, fastforest's instruction set, and the versions of what is installed."""
    from fastforest import __version__
    from fastforest._engine import default_isa

    facts = {"cpu": _cpu(), "isa": default_isa(), "python": platform.python_version()}
    facts["fastforest"] = __version__
    for package in _PACKAGES:
        for found in metadata.distributions(name=package):
            facts.setdefault(package, found.version)
    return facts


def _cpu() -> str:
    cpuinfo = Path("/proc/cpuinfo")
    for line in cpuinfo.read_text().splitlines() if cpuinfo.exists() else ():
        if line.startswith("model name"):
            return line.partition(":")[2].strip()
    return platform.processor() or platform.machine()
