"""Print the files in the package's source folder that are not to be installed. Meson runs this."""

import sys
from pathlib import Path, PurePath


def is_installed(path: PurePath) -> bool:
    """`path` is relative to the package. The build makes its own `_version.py`."""
    if any(part.startswith(".") for part in path.parts) or path == PurePath("_version.py"):
        return False
    return path.suffix in (".py", ".pyi") or path.name == "py.typed"


if __name__ == "__main__":
    package = Path(sys.argv[1])
    for path in sorted(package.rglob("*")):
        if not path.is_dir() and not is_installed(path.relative_to(package)):
            print(path.relative_to(package).as_posix())
