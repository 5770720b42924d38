"""What a run was asked for and what it found, with its JSON form."""

import json
from dataclasses import asdict, dataclass, field
from pathlib import Path
from typing import Any, Self

Record = dict[str, Any]
"""One workload's figures, in JSON's types."""


@dataclass(frozen=True, kw_only=True)
class Plan:
    engines: list[str]
    sizes: list[int]
    threads: int
    rounds: int
    patience: float
    turn: float = 0.1
    """Seconds for which an engine is called, before the next one has its turn."""

    @property
    def size_labels(self) -> list[str]:
        return [f"N={size:,}" for size in self.sizes]


@dataclass
class Report:
    group: str
    plan: Plan
    machine: dict[str, str]
    records: dict[str, Record] = field(default_factory=dict)

    @property
    def conditions(self) -> str:
        threads = "one thread" if self.plan.threads == 1 else f"{self.plan.threads} threads"
        return f"{self.machine['cpu']}, {threads}"

    def write(self, path: Path) -> None:
        path.write_text(json.dumps(asdict(self), indent=1) + "\n", encoding="utf-8")

    @classmethod
    def read(cls, path: Path) -> Self:
        stored = json.loads(path.read_text(encoding="utf-8"))
        return cls(**stored | {"plan": Plan(**stored["plan"])})
