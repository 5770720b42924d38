"""Record flame graphs of the iris grid, and write an index page and a table of shares."""

import argparse
import itertools
import sys
from pathlib import Path

from benchmarks.common import iris, machine, measures, workloads

from profiles import pages, recording, samples


def _parser() -> argparse.ArgumentParser:
    parser = argparse.ArgumentParser(prog="profiles", description=__doc__)
    add = parser.add_argument
    add("--seconds", type=float, default=2, help="how long to sample for each flame graph")
    add("--problems", nargs="+", choices=iris.PROBLEMS, default=list(iris.PROBLEMS))
    add("--sizes", nargs="+", type=int, choices=(1, 1000), default=(1, 1000))
    add("--features", nargs="+", type=int, choices=iris.FEATURES, default=iris.FEATURES)
    add("--output", type=Path, default=Path(__file__).resolve().parents[1] / "build" / "profiles")
    return parser


def _record(profile: pages.Profile, seconds: float, folder: Path) -> None:
    call, X = iris.start(profile.runtime, iris.load(profile.problem, profile.n_features, 100))
    batches = measures.fresh_batches(X, profile.n_rows)
    for view in pages.VIEWS:
        svg = folder / profile.file_name(view)
        profile.n_calls += recording.record(call, batches, seconds, view == "line", svg)
        profile.samples += samples.count_activities(svg)
        pages.make_legible(svg, f"{profile.runtime}: {profile.cell}, by {view}")


def main() -> None:
    parser = _parser()
    options = parser.parse_args()
    if not 0.1 <= options.seconds <= 600:
        parser.error("--seconds must be between 0.1 and 600")
    options.output.mkdir(parents=True, exist_ok=True)
    profiles = []
    for cell in itertools.product(options.problems, options.sizes, options.features, iris.RUNTIMES):
        profile = pages.Profile(*cell)
        print(f"{profile.cell}: {profile.runtime}", file=sys.stderr)
        try:
            _record(profile, options.seconds, options.output)
        except workloads.Unavailable as reason:
            print(f"  skipped: {reason}", file=sys.stderr)
        except recording.CannotProfile as reason:
            sys.exit(f"profiles: {reason}")
        else:
            profiles.append(profile)
    table, index = pages.table(profiles), options.output / "index.html"
    (options.output / "shares.md").write_text(table + "\n", encoding="utf-8")
    index.write_text(pages.index(profiles, machine.describe()), encoding="utf-8")
    print(f"{table}\n\nThe flame graphs are at {index}")


if __name__ == "__main__":
    main()
