"""Parallel map: on local threads, or on the Dask cluster that joblib is configured to use."""

import os
from collections import deque
from collections.abc import Callable, Generator, Iterator, Sequence
from concurrent.futures import Future, ThreadPoolExecutor
from contextlib import contextmanager
from dataclasses import dataclass, field
from functools import cache, partial
from typing import TYPE_CHECKING, Any

import joblib
from joblib.parallel import get_active_backend

lazy from .dask import broadcast_to_workers, is_worker, run_task

if TYPE_CHECKING:  # `dataclass` would resolve a lazy import, which takes 0.2 s
    from distributed import Client

_count_usable_cores = cache(joblib.cpu_count)  # cached: reading the cgroup quota is slow


def count_threads(n_jobs: int | None) -> int:
    """Resolve `n_jobs`: by default all usable cores, but 1 inside a joblib worker."""
    backend, configured = get_active_backend()
    n_jobs = n_jobs or (None if backend.nesting_level else configured) or -1
    if n_jobs > 0:
        return n_jobs
    if backend.nesting_level:
        return 1
    limit = os.environ.get("OMP_NUM_THREADS", "")
    cores = min(_count_usable_cores(), int(limit)) if limit.isdigit() else _count_usable_cores()
    return max(cores + 1 + n_jobs, 1)


@dataclass
class Workers:
    """Runs `function(shared, task)` for many tasks."""

    shared: object  # on a cluster, the name under which the data was broadcast
    count: int
    client: Client | None = None
    submit_options: dict[str, object] = field(default_factory=dict)  # such as Dask's `resources`

    def map[Task, Output](
        self, function: Callable[[Any, Task], Output], tasks: Sequence[Task]
    ) -> Generator[Output]:
        """Yield the results in order, with a bounded number of pending tasks."""
        # Use a pool even for one thread, so that the main thread can handle KeyboardInterrupt.
        pool = ThreadPoolExecutor(self.count)
        if self.client:
            pool, function = self.client.get_executor(pure=False), partial(run_task, function)
        pending: deque[Future[Output]] = deque()
        try:
            for task in tasks:
                pending.append(pool.submit(function, self.shared, task, **self.submit_options))
                if len(pending) > 2 * self.count:
                    yield pending.popleft().result()
                    if self.client:  # workers can join at any time
                        self.count = max(sum(self.client.nthreads().values()), 1)
            while pending:
                yield pending.popleft().result()
        finally:
            for future in pending:
                future.cancel()
            pool.shutdown(wait=False)


def create_thread_pool(shared: object, n_jobs: int | None) -> Workers:
    return Workers(shared, count_threads(n_jobs))


@contextmanager
def open_workers(shared: object, n_jobs: int | None) -> Iterator[Workers]:
    backend, _ = get_active_backend()
    client = getattr(backend, "client", None)
    if client is None:
        yield create_thread_pool(shared, n_jobs)
        return
    if is_worker():  # already inside a cluster task
        yield Workers(shared, 1)
        return
    count = max(backend.effective_n_jobs(-1), 1)  # raises if no worker starts within its timeout
    with broadcast_to_workers(client, shared) as name:
        yield Workers(name, count, client, backend.submit_kwargs)
