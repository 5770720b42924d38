import pytest

import fastforest


@pytest.fixture(scope="session")
def load_text(tmp_path_factory):
    """Loads a model from a file, named model.txt, with the given text or bytes."""
    path = tmp_path_factory.mktemp("lightgbm") / "model.txt"

    def load(content):
        path.write_bytes(content.encode() if isinstance(content, str) else content)
        return fastforest.load(path)

    return load
