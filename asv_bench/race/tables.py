"""The heats of a report as Markdown."""

from benchmarks.common.markdown import escape, figure, table
from benchmarks.common.runtimes import OURS, SOURCE, is_ours

from race.heat import Heat
from race.report import Report


def leads(report: Report) -> str:
    """For each of our instruction sets, the lead over the fastest peer and over the source."""
    heats = {name: Heat(**record) for name, record in report.records.items()}
    engines = dict.fromkeys(engine for heat in heats.values() for engine in heat.seconds)
    peers = {engine for engine in engines if not is_ours(engine)}
    rivals: dict[str, str | None] = {}
    if peers - {SOURCE}:
        rivals["fastest peer"] = None
    if SOURCE in peers:
        rivals["source library"] = SOURCE
    parts = []
    for rival, over in rivals.items():
        for ours in filter(is_ours, engines):
            rows = [["Workload", *report.plan.size_labels]]
            for name, heat in heats.items():
                if over and over not in heat.seconds:
                    continue
                found = (heat.lead(ours, i, over) for i in range(len(report.plan.sizes)))
                cells = (f"{figure(f.ratio)}x {'' if over else f.peer}" if f else "" for f in found)
                rows.append([name, *cells])
            isa = report.machine["isa"] if ours == OURS else ours.removeprefix(f"{OURS}_")
            caption = f"The {rival}'s time over fastforest's ({isa}; {report.conditions})."
            parts += [escape(caption), table(rows)]
    return "\n\n".join(parts)


def times(report: Report, name: str) -> str:
    """Every engine's microseconds per call on one workload, and why the others are absent."""
    heat = Heat(**report.records[name])
    rows = [[f"{name}, µs per call", *report.plan.size_labels, "wrong rows"]]
    for engine, seconds in heat.seconds.items():
        rows.append([engine, *(figure(s, 1e6) for s in seconds), f"{heat.wrong[engine]:.1%}"])
    absent = "\n".join(f"- {engine}: {escape(why)}" for engine, why in heat.absences.items())
    return f"{table(rows)}\n\n{absent}".strip()
