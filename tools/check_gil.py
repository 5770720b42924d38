"""Check that free-threaded Python keeps the GIL off when it imports every extension module."""

import importlib.util
import sys
from pathlib import Path

import fastforest

package = Path(fastforest.__path__[0])
extensions = sorted(package.rglob("*.so"))
for path in extensions:
    name = ".".join([*path.relative_to(package.parent).parent.parts, path.name.partition(".")[0]])
    # By path, since the package around a module may need a library that has no such build.
    if name not in sys.modules:
        spec = importlib.util.spec_from_file_location(name, path)
        sys.modules[name] = module = importlib.util.module_from_spec(spec)
        spec.loader.exec_module(module)
    if sys._is_gil_enabled():
        sys.exit(f"The GIL is on after importing {name}.")
if not extensions:
    sys.exit(f"{package} holds no extension module.")
print(f"The GIL is off after importing {len(extensions)} extension modules.")
