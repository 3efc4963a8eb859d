"""Running tasks on a Dask cluster. Imported only when joblib uses one."""

import uuid
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from typing import Any

from distributed import Client, Scheduler, SchedulerPlugin, WorkerPlugin, get_worker


class _SharedDataPlugin(WorkerPlugin):
    """Dask sends a plugin to each worker exactly once, including replacement workers."""

    def __init__(self, contents: object) -> None:
        self.contents = contents


class _CleanupPlugin(SchedulerPlugin):
    """Frees the shared data if its client disconnects first, as after SIGTERM."""

    def __init__(self, name: str, client_id: str) -> None:
        self.name, self.client_id = name, client_id

    def remove_client(self, scheduler: Scheduler, client: str) -> None:
        if client == self.client_id:
            scheduler.remove_plugin(self.name)
            if self.name in scheduler.worker_plugins:
                scheduler.loop.add_callback(scheduler.unregister_worker_plugin, None, self.name)


@contextmanager
def broadcast_to_workers(client: Client, shared: object) -> Iterator[str]:
    """Store `shared` on every worker within the context, under the yielded name."""
    name = f"rfcore-{uuid.uuid4().hex}"
    client.register_plugin(_CleanupPlugin(name, client.id))
    client.register_plugin(_SharedDataPlugin(shared), name=name)
    try:
        yield name
    finally:
        client.unregister_worker_plugin(name)
        client.unregister_scheduler_plugin(name)


def run_task(function: Callable[[Any, Any], Any], name: str, task: Any) -> Any:
    plugin: Any = get_worker().plugins.get(name)
    return plugin and function(plugin.contents, task)  # None after cancellation


def is_worker() -> bool:
    try:
        get_worker()
    except ValueError:
        return False
    return True
