"""What limits a call's threads: n_jobs, OpenMP's settings, CPU affinity and container quotas."""

import numpy as np
import pytest

import fastforest
from fastforest._cores import available_cores, memory_bytes, quota_cores
from fastforest._engine import threads
from support.random_forests import random_forest


@pytest.mark.parametrize(
    ("n_jobs", "limit", "expected"),
    [(None, None, 4), (1, None, 1), (-2, None, 3), (None, 2, 2), (3, 1, 1)],
)
def test_n_jobs_and_threadpool_limits(play, n_jobs, limit, expected):
    assert play("team", n_jobs, limit) == [str(expected)]


def test_omp_num_threads(play):
    assert play("team", OMP_NUM_THREADS="3") == ["3"]


def test_a_small_call_stays_on_the_calling_thread(play):
    assert play("team_of_a_small_call") == ["1"]


def test_affinity(play):
    assert play("team_on_this_machine", "yes") == ["1"]


def test_openmp_pinning_the_calling_thread_is_no_limit(play):
    cores = str(min(available_cores(), 4))
    assert play("team_on_this_machine", OMP_PROC_BIND="true", OMP_NUM_THREADS=cores) == [cores]


@pytest.mark.parametrize(
    ("n_jobs", "openmp_limit", "expected"),
    [(None, 99, 8), (None, 3, 3), (5, 99, 5), (99, 99, 8), (-1, 99, 8), (-3, 99, 6), (-99, 99, 1)],
)
def test_n_jobs_counts_as_in_joblib(monkeypatch, n_jobs, openmp_limit, expected):
    monkeypatch.setattr(threads, "_count_cores", lambda: 8)
    monkeypatch.setattr(threads, "_process", threads._Process(forked=False))
    assert threads.thread_limit(openmp_limit, n_jobs) == expected
    assert threads.run_with_team(int, (), openmp_limit, n_jobs, None) == expected
    assert threads.run_with_team(int, (), openmp_limit, n_jobs, 2) == min(expected, 2)


@pytest.mark.parametrize(
    ("n_jobs", "error"), [(0, ValueError), (1.0, TypeError), ("2", TypeError), (True, TypeError)]
)
def test_bad_n_jobs(n_jobs, error):
    with pytest.raises(error, match="n_jobs"):
        fastforest.load(random_forest().predictor(), n_jobs=n_jobs)


@pytest.mark.parametrize("n_jobs", [np.int8(2), 10**30, -(10**30)])
def test_any_integer_is_an_n_jobs(n_jobs):
    forest = random_forest()
    X = forest.rows(50_000)
    predictor = fastforest.load(forest.predictor(), n_jobs=n_jobs)
    np.testing.assert_array_equal(predictor.predict(X), forest.predict(X))


def make_root(root, groups, files):
    files = {f"sys/fs/cgroup/{name}": text for name, text in files.items()}
    for name, text in (files | {"proc/self/cgroup": groups}).items():
        (root / name).parent.mkdir(parents=True, exist_ok=True)
        (root / name).write_text(f"{text}\n")
    return str(root)


def version_1(folder, quota, period=100_000):
    return {f"{folder}/cpu.cfs_quota_us": quota, f"{folder}/cpu.cfs_period_us": period}


DOCKER_1 = "5:cpuset:/docker/a\n4:cpu,cpuacct:/docker/a\n1:name=systemd:/docker/a\n0::/"
QUOTAS = {
    "v2 container": ("0::/", {"cpu.max": "200000 100000"}, 2),
    "v2 fraction": ("0::/", {"cpu.max": "250000 100000"}, 3),
    "v2 less than a core": ("0::/", {"cpu.max": "1000 100000"}, 1),
    "v2 unlimited": ("0::/", {"cpu.max": "max 100000"}, None),
    "v2 host": ("0::/a.slice/b:c", {"a.slice/b:c/cpu.max": "150000 50000"}, 3),
    "v2 tighter parent": ("0::/a/b", {"a/cpu.max": "2 1", "a/b/cpu.max": "6 1"}, 2),
    "v2 limit of another group": ("0::/a", {"b/cpu.max": "2 1"}, None),
    "v1 container": (DOCKER_1, version_1("cpu,cpuacct", 300_000), 3),
    "v1 host": (DOCKER_1, version_1("cpu/docker/a", 150_000) | version_1("cpu", -1), 2),
    "v1 unlimited": (DOCKER_1, version_1("cpu", -1), None),
    "v1 other controller": ("3:cpuset:/\n2:cpuacct:/", version_1("cpuset", 100_000), None),
    "no period": ("0::/", {"cpu.max": "100000 0"}, None),
    "nonsense": ("what\n0::/", {"cpu.max": "1 2 3"}, None),
    "no groups": ("", {}, None),
}


@pytest.mark.parametrize("name", QUOTAS)
def test_quotas(tmp_path, name):
    groups, files, expected = QUOTAS[name]
    assert quota_cores(make_root(tmp_path, groups, files)) == expected


def test_a_system_without_control_groups(tmp_path):
    assert quota_cores(str(tmp_path)) is None


@pytest.mark.parametrize("name", ["v1 container", "v2 container"])
def test_a_quota_limits_the_team(play, tmp_path, name):
    groups, files, expected = QUOTAS[name]
    assert play("team_under_quota", make_root(tmp_path, groups, files)) == [str(expected)]


@pytest.mark.parametrize(
    ("groups", "files"),
    [
        ("0::/pod/app", {"pod/memory.max": "4096", "pod/app/memory.max": "max"}),
        ("3:memory:/pod", {"memory/pod/memory.limit_in_bytes": "4096"}),
    ],
)
def test_a_control_group_limits_the_memory(tmp_path, groups, files):
    assert memory_bytes(make_root(tmp_path, groups, files)) == 4096
