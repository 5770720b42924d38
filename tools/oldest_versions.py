"""Print constraints that hold each dependency to its lower bound: oldest_versions.py build|run."""

import re
import sys
import tomllib
from pathlib import Path

settings = tomllib.loads((Path(__file__).parents[1] / "pyproject.toml").read_text("utf-8"))
project = settings["project"]
groups = {
    "build": [settings["build-system"]["requires"]],
    "run": [project["dependencies"], *project["optional-dependencies"].values()],
}[sys.argv[1]]
bounds = [re.match(r"([\w.-]+)(?:\[.*?])?>=([\d.]+)", line) for group in groups for line in group]
print("\n".join(sorted({f"{bound[1]}=={bound[2]}" for bound in bounds if bound})))
