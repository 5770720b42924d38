"""Print pip constraints that hold each dependency in pyproject.toml to its lower bound."""

import re
import tomllib
from pathlib import Path

settings = tomllib.loads((Path(__file__).parents[1] / "pyproject.toml").read_text("utf-8"))
groups = [
    settings["build-system"]["requires"],
    settings["project"]["dependencies"],
    *settings["project"]["optional-dependencies"].values(),
]
bounds = [re.match(r"([\w.-]+)(?:\[.*?])?>=([\d.]+)", line) for group in groups for line in group]
print("\n".join(sorted({f"{bound[1]}=={bound[2]}" for bound in bounds if bound})))
