import pytest

import fastforest
from support.serving import pipeline, running


@pytest.fixture(scope="session")
def server(tmp_path_factory):
    """The pipeline behind the real command. No test may make it log an error."""
    path = tmp_path_factory.mktemp("served") / "churn.ff"
    fastforest.load(pipeline()).save(path)
    with running(path) as started:
        yield started
        assert started.process.poll() is None
        assert "Traceback" not in started.log.read_text()
