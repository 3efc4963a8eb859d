"""Determinism across threads, forks and clusters; and cancellation."""

import multiprocessing
import os
import pickle
import signal
import subprocess
import sys
import threading
import time
from concurrent.futures import ThreadPoolExecutor

import joblib
import numpy as np
import pytest
from distributed import Client, LocalCluster, SchedulerPlugin, get_worker

import rfcore
from rfcore import RandomForestRegressor, _progress
from rfcore._ensemble import grow, tree_arrays
from rfcore._parallel import workers


def compute_results(X, y, **settings):
    forest = RandomForestRegressor(**{"n_estimators": 200, "random_state": 1} | settings).fit(X, y)
    importance = rfcore.oob_permutation_importance(forest, X, y).to_numpy()
    parts = (
        forest.predict(X),
        forest.oob_prediction_,
        forest.oob_curve_,
        forest.feature_importances_,
        importance,
    )
    return b"".join(part.tobytes() for part in parts)


def test_results_are_independent_of_thread_count(mixed):
    assert len({compute_results(*mixed[:2], n_jobs=n_jobs) for n_jobs in (1, 2, 7)}) == 1


def test_adjacent_seeds_share_no_tree(mixed):
    samples = [
        RandomForestRegressor(100, random_state=s).fit(*mixed[:2]).inbag_counts() for s in (1, 2)
    ]
    assert len(np.unique(np.hstack(samples).T, axis=0)) == 200


@pytest.mark.filterwarnings("ignore:.*fork")
def test_fit_works_concurrently_and_after_fork(mixed):
    expected = compute_results(*mixed[:2])
    with ThreadPoolExecutor(2) as pool:
        assert set(pool.map(lambda _: compute_results(*mixed[:2]), range(4))) == {expected}
    with multiprocessing.get_context("fork").Pool(1) as pool:
        assert pool.apply_async(compute_results, mixed[:2]).get(120) == expected


def test_count_threads_respects_cpu_limits(monkeypatch):
    monkeypatch.setattr(workers, "_count_usable_cores", lambda: 8)
    monkeypatch.delenv("OMP_NUM_THREADS", raising=False)
    assert [workers.count_threads(n) for n in (None, -1, -2, 3)] == [8, 8, 7, 3]
    nested = joblib.Parallel(2, backend="threading")(
        joblib.delayed(workers.count_threads)(n) for n in (None, -1)
    )
    assert nested == [1, 1]
    with joblib.parallel_config(n_jobs=3):
        assert workers.count_threads(None) == 3
    monkeypatch.setenv("OMP_NUM_THREADS", "2")
    assert workers.count_threads(None) == 2


@pytest.fixture
def sigint_handler():
    """A shell starts a background job with the signal ignored."""
    before = signal.signal(signal.SIGINT, signal.default_int_handler)
    yield
    signal.signal(signal.SIGINT, before)


def test_keyboard_interrupt_cancels_fit_and_keeps_previous_model(
    mixed, monkeypatch, sigint_handler
):
    X, y, _ = mixed
    forest = RandomForestRegressor(5, max_features=2, min_samples_split=6, n_jobs=1).fit(X, y)
    before, grow_trees, calls, threads = forest.predict(X), grow.grow_trees, [], []

    def interrupt_growth(*arguments):
        threads.append(threading.current_thread())
        calls.append(arguments)
        if len(calls) == 2:
            os.kill(os.getpid(), signal.SIGINT)
        grow_trees(*arguments)

    monkeypatch.setattr(grow, "grow_trees", interrupt_growth)
    with pytest.raises(KeyboardInterrupt):
        forest.set_params(n_estimators=100_000).fit(X, y)
    threads[0].join()
    assert len(calls) < 6
    assert forest.predict(X).tolist() == before.tolist()

    *_, trees, _, cancelled = calls[0]  # the kernel itself returns early, without finishing a tree
    trees.starts[:] = 0
    grow_trees(*calls[0])
    assert cancelled[0]
    assert not trees.starts.any()


@pytest.mark.parametrize(
    ("verbose", "is_terminal", "delay", "is_visible"),
    [
        (None, False, 0, False),
        (None, True, 0, True),
        (None, True, 600, False),
        (0, True, 0, False),
        (1, False, 600, True),
    ],
)
def test_progress_bar_requires_verbose_or_terminal(
    mixed, capsys, monkeypatch, verbose, is_terminal, delay, is_visible
):
    monkeypatch.setattr(_progress, "DELAY_SECONDS", delay)
    monkeypatch.setattr(sys.stderr, "isatty", lambda: is_terminal)
    monkeypatch.delitem(sys.modules, "ipykernel", raising=False)
    RandomForestRegressor(20, verbose=verbose).fit(*mixed[:2])
    assert ("/20 " in capsys.readouterr().err) == is_visible


def test_progress_bar_works_after_importing_ipykernel():
    """`import ipykernel` alone does not import IPython."""
    code = "import ipykernel, rfcore._progress as p\nwith p.show_progress(1, 'tree'): pass"
    subprocess.run([sys.executable, "-c", code], check=True)


CLUSTER_OPTIONS = {
    "threads_per_worker": 1,
    "host": "127.0.0.1",
    "dashboard_address": None,
    "scheduler_kwargs": {"dashboard_address": "127.0.0.1:0"},  # its HTTP server always starts
}


@pytest.fixture(scope="module")
def cluster():
    with (
        LocalCluster(n_workers=2, **CLUSTER_OPTIONS) as cluster,
        Client(cluster, set_as_default=False) as client,
    ):
        yield client


def test_cluster_results_are_identical_and_table_is_sent_once(rng, cluster, monkeypatch):
    monkeypatch.setattr("rfcore._ensemble.grow.MIN_BATCH_COST", 0)  # several batches per forest
    X = rng.random((500, 400))

    def search():
        grid = {"max_features": [1, 2, 3], "max_depth": [2, 3]}
        return rfcore.grid_search(RandomForestRegressor(32, random_state=1), X, X[:, 0], grid)

    def get_task_sizes():
        return cluster.run_on_scheduler(lambda dask_scheduler: dask_scheduler.rfcore_bytes)

    def count_bytes(dask_scheduler):
        class Counter(SchedulerPlugin):
            def update_graph(self, scheduler, *, tasks, **_):
                sizes = [len(pickle.dumps(scheduler.tasks[key].run_spec)) for key in tasks]
                scheduler.rfcore_bytes += sizes

        dask_scheduler.rfcore_bytes = []
        dask_scheduler.add_plugin(Counter())

    cluster.run_on_scheduler(count_bytes)
    with joblib.parallel_config(backend="dask", client=cluster):
        remote = search(), compute_results(X[:, :9], X[:, 0])
    assert remote[0].equals(search())
    assert remote[1] == compute_results(X[:, :9], X[:, 0])
    assert len(get_task_sizes()) > 24
    assert max(get_task_sizes()) < X.nbytes / 100  # no task carries the table
    assert not any(
        "rfcore" in names
        for names in cluster.run(lambda dask_worker: str(list(dask_worker.plugins))).values()
    )


def test_cluster_results_include_the_trend(rng, cluster):
    X = rng.random((300, 3))
    y = X.sum(axis=1) + rng.normal(0, 0.1, 300)

    def search_and_predict():
        forest = rfcore.LinearForestRegressor(16, random_state=1)
        results = rfcore.grid_search(forest, X, y, {"trend_weight": [0, 0.5, 1]})
        return results["score"].tolist(), forest.fit(X, y).predict(X).tolist()

    expected = search_and_predict()
    with joblib.parallel_config(backend="dask", client=cluster):
        assert search_and_predict() == expected


def test_cluster_fit_survives_worker_failure(mixed, cluster, monkeypatch):
    expected, add, killed = (
        compute_results(*mixed[:2], n_estimators=2000),
        tree_arrays.TreeStore.add,
        [],
    )
    monkeypatch.setattr(grow, "CLUSTER_BATCH_COST", 1e6)

    def add_and_kill(store, trees):
        add(store, trees)
        if not killed:
            killed.append(min(cluster.run(os.getpid).values()))
            os.kill(killed[0], signal.SIGKILL)

    monkeypatch.setattr(tree_arrays.TreeStore, "add", add_and_kill)
    with joblib.parallel_config(backend="dask", client=cluster):
        assert compute_results(*mixed[:2], n_estimators=2000) == expected
    assert killed[0] not in cluster.run(os.getpid).values()


@pytest.fixture
def empty_cluster():
    with (
        LocalCluster(n_workers=0, processes=False, protocol="tcp://", **CLUSTER_OPTIONS) as cluster,
        Client(cluster, set_as_default=False) as client,
    ):
        yield client


def add_worker(client, **options):
    count = len(client.nthreads()) + 1
    client.cluster.new_spec["options"] = client.cluster.new_spec["options"] | options
    client.cluster.scale(count)
    client.wait_for_workers(count, timeout=60)


def test_cluster_without_workers_raises_timeout_error(mixed, empty_cluster):
    with (
        joblib.parallel_config(backend="dask", client=empty_cluster, wait_for_workers_timeout=0.1),
        pytest.raises(TimeoutError, match=r"no worker after 0\.1 seconds"),
    ):
        RandomForestRegressor(2).fit(*mixed[:2])


def test_cluster_uses_workers_that_join_later(empty_cluster):
    def wait_for_peers(shared, task):
        """Tasks 8 to 15 return only if all eight run concurrently."""
        if 8 <= task < 16:
            get_worker().test_barrier.wait(30)
        return task

    add_worker(empty_cluster)
    with (
        joblib.parallel_config(backend="dask", client=empty_cluster),
        workers.open_workers(None, None) as pool,
    ):
        results = pool.map(wait_for_peers, range(16))
        assert next(results) == 0
        add_worker(empty_cluster, nthreads=64)
        barrier = threading.Barrier(8)
        for worker in empty_cluster.cluster.workers.values():
            worker.test_barrier = barrier
        assert list(results) == list(range(1, 16))


def test_cluster_tasks_obey_resources(empty_cluster):
    add_worker(empty_cluster)
    add_worker(empty_cluster, resources={"memory": 1})
    with (
        joblib.parallel_config(backend="dask", client=empty_cluster, resources={"memory": 1}),
        workers.open_workers(None, None) as pool,
    ):
        resources = pool.map(lambda *_: get_worker().state.total_resources, range(20))
        assert list(resources) == [{"memory": 1}] * 20


def test_terminated_client_leaves_no_data_on_cluster(empty_cluster):
    add_worker(empty_cluster)
    scheduler, worker = empty_cluster.cluster.scheduler, empty_cluster.cluster.workers[0]

    def count_plugins():
        names = [*scheduler.plugins, *scheduler.worker_plugins, *worker.plugins]
        return sum(name.startswith("rfcore") for name in names)

    code = f"""if True:
        import distributed, rfcore._parallel.dask as dask
        with dask.broadcast_to_workers(distributed.Client({scheduler.address!r}), "table"):
            print(flush=True), input()
    """
    pipes = {"stdin": subprocess.PIPE, "stdout": subprocess.PIPE}
    with subprocess.Popen([sys.executable, "-c", code], **pipes) as process:
        process.stdout.readline()
        assert count_plugins() == 3
        process.terminate()
        process.wait()
    deadline = time.monotonic() + 30
    while count_plugins() and time.monotonic() < deadline:
        time.sleep(0.02)
    assert count_plugins() == 0
