"""Check that a wheel holds all it should and nothing else: check_wheel.py WHEEL SDIST."""

import sys
import tarfile
import zipfile
from pathlib import PurePosixPath

BUILD_SUFFIXES = (".build", ".cpp", ".hpp", ".in", ".pxd", ".pxi", ".pyx")


def package_sources(sdist: str) -> set[PurePosixPath]:
    with tarfile.open(sdist) as archive:
        names = [member.name.partition("/")[2] for member in archive if member.isfile()]
    return {PurePosixPath(name) for name in names if name.startswith("fastforest/")}


def find_faults(wheel: str, sdist: str) -> list[str]:
    sources = package_sources(sdist)
    extensions = [path for path in sources if path.suffix == ".pyx"]
    expected = {path for path in sources if path.suffix not in BUILD_SUFFIXES}
    expected |= {path.with_suffix(suffix) for path in extensions for suffix in (".pyi", ".so")}
    expected |= {PurePosixPath("fastforest", name) for name in ("_version.py", "py.typed")}
    with zipfile.ZipFile(wheel) as archive:
        paths = [
            PurePosixPath(entry.filename) for entry in archive.infolist() if not entry.is_dir()
        ]
    held = [
        # An extension's name holds the interpreter's tag too.
        path.with_name(path.name.partition(".")[0] + ".so") if path.suffix == ".so" else path
        for path in paths
        if not path.parts[0].endswith((".dist-info", ".libs"))
    ]
    faults = [f"missing: {path}" for path in expected.difference(held)]
    faults += [f"unexpected: {path}" for path in set(held) - expected]
    faults += [f"repeated: {path}" for path in set(held) if held.count(path) > 1]
    if not any(path.name == "LICENSE" for path in paths):
        faults.append("missing: LICENSE")
    return sorted(faults)


if __name__ == "__main__":
    if faults := find_faults(*sys.argv[1:]):
        sys.exit("\n".join([f"{sys.argv[1]} has the wrong files", *faults]))
    print("The wheel holds the right files.")
