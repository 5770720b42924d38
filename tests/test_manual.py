"""The manual's examples run, each page in one namespace."""

import re
from pathlib import Path

import matplotlib.pyplot as plt
import pytest

import fastforest
from support import import_skl2onnx
from support.versions import require

ROOT = Path(__file__).parents[1]
EXAMPLE = re.compile(r"^```python\n(.*?)^```$", re.DOTALL | re.MULTILINE)
PAGES = [ROOT / "README.md", *sorted((ROOT / "docs").glob("*.md"))]
EXAMPLES = {page.name: EXAMPLE.findall(page.read_text(encoding="utf-8")) for page in PAGES}


@pytest.mark.parametrize("page", [page for page, examples in EXAMPLES.items() if examples])
def test_the_examples_run(page, tmp_path, monkeypatch):
    if "skl2onnx" in "".join(EXAMPLES[page]):
        import_skl2onnx()
        require("onnxruntime>=1.18")  # for the opset that skl2onnx writes by default
    monkeypatch.chdir(tmp_path)
    plt.switch_backend("agg")
    namespace = {"__name__": "example"}
    for number, example in enumerate(EXAMPLES[page], 1):
        exec(compile(example, f"{page}, example {number}", "exec"), namespace)
    plt.close("all")
    assert any("fastforest" in example for example in EXAMPLES[page])


def test_the_reference_has_every_public_name():
    reference = (ROOT / "docs" / "api.md").read_text(encoding="utf-8")
    listed = set(re.findall(r"^::: fastforest\.(\w+)$", reference, re.MULTILINE))
    assert listed == set(fastforest.__all__) - {"__version__"}
