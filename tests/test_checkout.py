"""What happens to someone who starts Python in the checkout."""

import shutil
import subprocess
import sys
from pathlib import Path


def test_the_unbuilt_source_folder_says_what_to_do(tmp_path):
    source = Path(__file__).parents[1] / "fastforest"
    built = shutil.ignore_patterns("_version.py", "*.so", "__pycache__")
    shutil.copytree(source, tmp_path / "fastforest", ignore=built)
    # -S hides an editable installation, and -E a setting that keeps this folder off the path.
    command = [sys.executable, "-S", "-E", "-c", "import fastforest"]
    run = subprocess.run(command, cwd=tmp_path, capture_output=True, text=True)
    message = run.stderr.splitlines()[-1]
    assert message.startswith("ImportError: fastforest was imported from its source folder")
    assert "pip install ." in message
    assert "make develop" in message
