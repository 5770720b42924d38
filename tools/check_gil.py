"""Check that free-threaded Python keeps the GIL off when it imports every extension module."""

import importlib
import sys
from pathlib import Path

import fastforest

package = Path(fastforest.__path__[0])
extensions = sorted(package.rglob("*.so"))
for path in extensions:
    name = ".".join([*path.relative_to(package.parent).parent.parts, path.name.partition(".")[0]])
    importlib.import_module(name)
    if sys._is_gil_enabled():
        sys.exit(f"The GIL is on after importing {name}.")
if not extensions:
    sys.exit(f"{package} holds no extension module.")
print(f"The GIL is off after importing {len(extensions)} extension modules.")
