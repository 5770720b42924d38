"""Whatever goes wrong during a save, the old file stays whole."""

import errno
import os
import signal
import stat
import sys
import tempfile
from concurrent.futures import ThreadPoolExecutor

import pytest

import fastforest
from support import assert_same_bits
from support.model_files import file_of, run_python
from support.random_forests import random_forest

OLD, NEW = random_forest(0).predictor(), random_forest(1, n_leaves=200).predictor()
ROWS = random_forest(0).rows(20)
posix_only = pytest.mark.skipif(os.name != "posix", reason="needs POSIX files")


@pytest.fixture
def path(tmp_path):
    OLD.save(tmp_path / "model.ff")
    return tmp_path / "model.ff"


def save_in_child(path, preparation):
    NEW.save(path.with_name("new.ff"))
    script = f"import fastforest, os\n{preparation}\nfastforest.load('new.ff').save('model.ff')"
    return run_python(script, path.parent)


@posix_only
def test_running_out_of_room(path):
    limit = "import resource; resource.setrlimit(resource.RLIMIT_FSIZE, (2000, 2000))"
    child = save_in_child(path, limit)
    assert child.stderr.strip().endswith(f"{os.strerror(errno.EFBIG)}: 'model.ff'")
    assert path.read_bytes() == file_of(OLD)
    assert sorted(os.listdir(path.parent)) == ["model.ff", "new.ff"]


@posix_only
def test_killed_in_the_middle_of_writing(path):
    preparation = (
        "import resource, signal\n"
        "signal.signal(signal.SIGXFSZ, signal.SIG_DFL)\n"
        "resource.setrlimit(resource.RLIMIT_CORE, (0, 0))\n"
        "resource.setrlimit(resource.RLIMIT_FSIZE, (2000, 2000))"
    )
    assert save_in_child(path, preparation).returncode == -signal.SIGXFSZ
    assert path.read_bytes() == file_of(OLD)
    [left_over] = path.parent.glob(".fastforest-*.tmp")
    with pytest.raises(ValueError, match="cut short: it has 2,000 of"):
        fastforest.load(left_over)


def test_a_crash_before_the_data_is_on_disk(path):
    assert save_in_child(path, "os.fsync = lambda _: os._exit(9)").returncode == 9
    assert path.read_bytes() == file_of(OLD)


@pytest.mark.parametrize("step", ["fsync", "replace"])
@pytest.mark.parametrize("error", [OSError(errno.ENOSPC, "No space left"), KeyboardInterrupt()])
def test_a_failure_leaves_nothing_behind(path, monkeypatch, step, error):
    def fail(*_):
        raise error

    monkeypatch.setattr(os, step, fail)
    with pytest.raises(type(error)):
        NEW.save(path)
    assert path.read_bytes() == file_of(OLD)
    assert os.listdir(path.parent) == [path.name]


def test_errors_name_the_path_that_was_given(tmp_path):
    with pytest.raises(FileNotFoundError, match=r"absent.*model\.ff'$"):
        NEW.save(tmp_path / "absent" / "model.ff")
    with pytest.raises(OSError, match=f"{tmp_path.name}'$"):
        NEW.save(tmp_path)
    assert not os.listdir(tmp_path)


@posix_only
def test_a_mapped_model_outlives_a_save_over_its_file(path):
    mapped = fastforest.load(path, mmap=True)
    mapped.save(path)
    NEW.save(path)
    assert_same_bits(mapped.predict(ROWS), OLD.predict(ROWS))
    assert_same_bits(fastforest.load(path).predict(ROWS), NEW.predict(ROWS))


@posix_only
def test_readers_see_one_whole_model_while_others_save(path):
    def save_and_load(predictor):
        predictor.save(path)
        return file_of(fastforest.load(path))

    with ThreadPoolExecutor(4) as pool:
        assert set(pool.map(save_and_load, [OLD, NEW] * 10)) <= {file_of(OLD), file_of(NEW)}


@posix_only
@pytest.mark.parametrize("mode", [0o600, 0o666])
def test_links_and_permissions_survive(path, mode):
    path.chmod(mode)
    link = path.with_name("current")
    link.symlink_to(path.name)
    NEW.save(link)
    assert link.is_symlink()
    assert (path.read_bytes(), stat.S_IMODE(path.stat().st_mode)) == (file_of(NEW), mode)


@pytest.mark.skipif(os.name != "posix" or os.geteuid(), reason="only root can give a file away")
def test_the_owner_survives(path):
    os.chown(path, 1234, 5678)
    NEW.save(path)
    assert (path.stat().st_uid, path.stat().st_gid) == (1234, 5678)


@pytest.mark.skipif(sys.platform != "linux", reason="needs Linux's /dev/fd")
def test_an_open_file_without_a_name(tmp_path):
    with tempfile.TemporaryFile(dir=tmp_path) as file:
        NEW.save(f"/dev/fd/{file.fileno()}")
        assert file.read() == file_of(NEW)
    assert not os.listdir(tmp_path)


def test_a_new_file_has_the_usual_permissions(path):
    path.with_name("plain").touch()
    assert path.stat().st_mode == path.with_name("plain").stat().st_mode
