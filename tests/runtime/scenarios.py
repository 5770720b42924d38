"""Ways to serve a model. The command line names one; it prints what the tests look at.

fastforest is imported late, since some of them fork first.
"""

import _thread
import atexit
import ctypes
import functools
import gc
import multiprocessing
import os
import signal
import sys
import threading
import time
import traceback

import numpy as np


class Service:
    """A model and its right answers, in a process that believes it has four cores."""

    def __init__(self, n_jobs=None, *, cores=4, **shape):
        import fastforest
        from support.random_forests import random_forest

        if cores:
            fastforest._engine.threads.available_cores = lambda: cores
        forest = random_forest(**shape)
        trees = [tree._replace(weight=np.ones(len(tree.left))) for tree in forest.trees]
        self.predictor = fastforest.load(forest._replace(trees=trees).predictor(), n_jobs=n_jobs)
        self.X = forest.rows(4096)
        self.expected = forest.predict(self.X)

    def split(self, by="rows", **settings):
        from fastforest._engine.settings import NEVER
        from support import with_settings

        rows_from, trees_from = (1, NEVER) if by == "rows" else (NEVER, 1)
        settings |= {"parallel_rows_from": rows_from, "parallel_trees_from": trees_from}
        settings |= {"split_sweeps_from": 1}
        return with_settings(self.predictor, **settings)

    def answer(self):
        """Enter each kind of parallel region, and check what comes out."""
        X, expected = self.X, self.expected
        np.testing.assert_array_equal(self.split().predict(X), expected)
        np.testing.assert_array_equal(self.split("trees").predict(X[:9]), expected[:9])
        values = self.predictor.shap_values(np.tile(X, (4, 1)))[: len(X)]
        np.testing.assert_allclose(values.sum(axis=1) + self.predictor.expected_value, expected)

    def team_of_a_first_call(self):
        """OpenMP keeps a team for the next call. A stand-in counts as one more."""
        before = len(os.listdir("/proc/self/task"))
        np.testing.assert_array_equal(self.split().predict(self.X), self.expected)
        return len(os.listdir("/proc/self/task")) - before + 1

    def report(self):
        print(self.team_of_a_first_call(), flush=True)
        self.answer()


def in_child(work, fork=os.fork):
    if (pid := fork()) == 0:
        try:
            work()
            sys.stdout.flush()
        except BaseException:
            traceback.print_exc()
            os._exit(1)
        os._exit(0)
    assert os.waitpid(pid, 0)[1] == 0


def on_thread(work):
    thread = threading.Thread(target=work)
    thread.start()
    thread.join()


def start_openmp_in_lightgbm():
    # It imports these if it can, which takes seconds.
    sys.modules.update(sklearn=None, pandas=None, pyarrow=None, dask=None, matplotlib=None)
    import lightgbm

    X = np.random.default_rng(0).random((2000, 3))
    lightgbm.train({"num_threads": 4, "verbose": -1}, lightgbm.Dataset(X, X[:, 0]), 1)


def fork_after_predicting():
    service = Service()
    service.report()
    in_child(service.report)
    service.answer()


def fork_after_lightgbm():
    service = Service()
    start_openmp_in_lightgbm()
    in_child(service.report)


def fork_before_import():
    start_openmp_in_lightgbm()
    assert "fastforest" not in sys.modules
    in_child(lambda: Service().report())


def fork_without_pythons_hooks():
    service = Service()
    service.answer()
    in_child(service.report, fork=ctypes.PyDLL(None).fork)


def fork_from_a_thread():
    service = Service()
    on_thread(lambda: (service.answer(), in_child(service.report)))


def fork_while_predicting():
    from fastforest._engine import threads

    service, stop = Service(), threading.Event()
    many_rows, predictor = np.tile(service.X, (50, 1)), service.split()
    service.answer()

    def keep_predicting():
        while not stop.is_set():
            predictor.predict(many_rows)

    threading.Thread(target=keep_predicting).start()
    try:
        for _ in range(3):
            while not threads._process.claims:
                time.sleep(0.001)
            in_child(service.report)
    finally:
        stop.set()


def fork_twice():
    service = Service()
    service.answer()
    in_child(lambda: (service.report(), in_child(service.report), service.answer()))
    in_child(lambda: in_child(service.report))


def fork_and_predict_on_a_thread():
    service = Service()
    service.answer()
    in_child(lambda: on_thread(service.report))


def fork_with_multiprocessing():
    service = Service()
    service.answer()
    worker = multiprocessing.get_context("fork").Process(target=service.report)
    worker.start()
    worker.join()
    assert worker.exitcode == 0


def fork_and_predict_while_exiting():
    service = Service()
    service.answer()
    if pid := os.fork():
        assert os.waitpid(pid, 0)[1] == 0
        return
    predictor = service.split()

    def check():
        is_right = predictor.predict(service.X).tobytes() == service.expected.tobytes()
        print(sys.is_finalizing(), is_right, flush=True)

    class Garbage:
        def __del__(self):
            check()

    atexit.register(check)
    gc.set_threshold(10**9)
    garbage = Garbage()
    garbage.cycle = garbage


def fork_where_no_thread_can_start():
    def refuse(*arguments):
        raise RuntimeError("can't start new thread")

    _thread.start_new_thread = refuse
    service = Service()
    service.answer()
    in_child(service.report)


def fork_and_fail():
    service = Service(inputs={"allow_nan": False})

    def fail_then_answer():
        try:
            service.split().predict(service.X)
        except ValueError as error:
            print("NaN" in str(error))
        print(len(service.split().predict(np.zeros_like(service.X))))

    service.split().predict(np.zeros_like(service.X))
    in_child(fail_then_answer)


def team(n_jobs="None", limit="None"):
    from threadpoolctl import threadpool_limits

    service = Service(None if n_jobs == "None" else int(n_jobs))
    with threadpool_limits(None if limit == "None" else int(limit)):
        print(service.team_of_a_first_call())


def team_on_this_machine(pin="no"):
    service = Service(cores=None)
    if pin == "yes":
        os.sched_setaffinity(0, {min(os.sched_getaffinity(0))})
    print(service.team_of_a_first_call())


def team_under_quota(root):
    from fastforest import _cores

    os.sched_getaffinity = lambda pid: set(range(64))
    quota_cores = _cores.quota_cores
    _cores.quota_cores = lambda: quota_cores(root)
    print(Service(cores=None).team_of_a_first_call())


def team_of_a_small_call():
    service, before = Service(), len(os.listdir("/proc/self/task"))
    service.predictor.predict(service.X[:4])
    service.predictor.shap_values(service.X[:4])
    print(len(os.listdir("/proc/self/task")) - before + 1)


def interrupt(method, n_jobs, forked="no"):
    """Print the processor time, per thread, from Ctrl-C to the end of a call of many minutes."""
    service = Service(int(n_jobs), n_trees=100, n_leaves=60)
    X = np.broadcast_to(np.zeros(4), (10**8 if method == "predict" else 10**7, 4))
    is_interventional = method == "background"
    signal.signal(signal.SIGINT, signal.default_int_handler)
    pressed_at = []

    def press(start):
        # This thread only gets this far if the call releases the GIL.
        while time.process_time() < start + 0.2:
            time.sleep(0.01)
        pressed_at.append(time.process_time())
        os.kill(os.getpid(), signal.SIGINT)

    def call():
        options = {"out": np.zeros(len(X))} if method == "predict" else {}
        run = getattr(service.predictor, "shap_values" if is_interventional else method)
        if is_interventional:
            run = functools.partial(run, background=service.X)
        threading.Thread(target=press, args=[time.process_time()]).start()
        try:
            run(X, **options)
        except KeyboardInterrupt:
            print((time.process_time() - pressed_at[0]) / int(n_jobs))
        written = [np.count_nonzero(out) for out in options.values()]
        np.testing.assert_array_equal(service.split().predict(service.X), service.expected)
        assert written == [np.count_nonzero(out) for out in options.values()]

    in_child(call) if forked == "yes" else call()


if __name__ == "__main__":
    globals()[sys.argv[1]](*sys.argv[2:])
