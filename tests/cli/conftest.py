import io
from typing import NamedTuple

import numpy as np
import pytest

import fastforest
from fastforest._cli import main
from support.versions import has


class Done(NamedTuple):
    status: int
    out: str
    err: str

    @property
    def table(self):
        import pyarrow.csv

        assert self.status == 0, self.err
        return pyarrow.csv.read_csv(io.BytesIO(self.out.encode())).to_pandas()

    @property
    def error(self):
        """The one line of a failed run, which must have written nothing else."""
        assert self.status != 0
        assert self.out == ""
        assert self.err.startswith("fastforest: error: ")
        assert self.err.count("\n") == 1
        return self.err


@pytest.fixture
def run(capsys, monkeypatch, tmp_path):
    """Runs the command in this process, in an empty folder."""
    monkeypatch.chdir(tmp_path)

    def run(*arguments):
        capsys.readouterr()
        try:
            status = main(list(map(str, arguments)))
        except SystemExit as stop:
            status = stop.code
        return Done(status, *capsys.readouterr())

    return run


@pytest.fixture
def predict(run, tmp_path):
    """Saves a model and some CSV, and runs `predict` on them."""
    pytest.importorskip("pyarrow")

    def predict(model, data, *options):
        fastforest.load(model).save(tmp_path / "model.ff")
        (tmp_path / "data.csv").write_bytes(data if isinstance(data, bytes) else data.encode())
        return run("predict", "model.ff", "data.csv", *options)

    return predict


@pytest.fixture
def small_blocks(monkeypatch):
    """Makes a few dozen rows span many blocks."""
    pytest.importorskip("pyarrow")
    monkeypatch.setattr("fastforest._cli.data.encodings.PIECE_BYTES", 97)
    monkeypatch.setattr("fastforest._cli.data.source.BLOCK_BYTES", 97)
    monkeypatch.setattr("fastforest._cli.data.parquet_source.BLOCK_CELLS", 20)


@pytest.fixture(scope="session")
def people():
    pd = pytest.importorskip("pandas")
    rng = np.random.default_rng(0)
    return pd.DataFrame(
        {
            "age": rng.integers(18, 90, 200),
            "annual income": rng.uniform(500, 2e6, 200).round(2),
            "score": rng.normal(size=200),
        }
    )


def forest():
    """Return a model that takes missing values, as extra trees do from scikit-learn 1.6."""
    from sklearn.ensemble import ExtraTreesRegressor, RandomForestRegressor

    kind = ExtraTreesRegressor if has("scikit-learn>=1.6") else RandomForestRegressor
    return kind(5, random_state=0)


@pytest.fixture(scope="session")
def named(people):
    target = np.random.default_rng(1).normal(size=len(people))
    return forest().fit(people, target)


@pytest.fixture(scope="session")
def unnamed(people):
    target = np.random.default_rng(2).normal(size=len(people))
    return forest().fit(people.to_numpy(), target)
