"""Tasks on a Dask cluster. Dask runs a dead worker's tasks again; it cannot stop a hung one, so ours do that."""

import queue
import threading
import time
from collections.abc import Callable, Generator, Iterator, Sequence
from typing import Any, TypeVar

from fmacontract.support.errors import InputError
from fmacontract.support.parallel.tasks import Crew
from fmacontract.support.parallel.worker import Lost
from fmacontract.support.version import __version__

CONNECT_SECONDS = 10
WORKER_SECONDS = 30  # Time for a cluster that grows on demand to start one.
POLL_SECONDS = 0.5
_GIVEN_UP = ("cancelled", "released", "forgotten")
T = TypeVar("T")
R = TypeVar("R")

# Of the Dask worker that imports this: one for each run, so that a run whose client has gone can be ended alone.
_CREWS: dict[str, Crew] = {}
_CREWS_LOCK = threading.Lock()


def _isolated(function: Callable[[T], R], task: T, timeout: float, version: str, client: str) -> R | Lost:
    import distributed

    if version != __version__:
        raise InputError(f"the cluster has fmacontract {__version__}, and this machine has {version}")
    dask: Any = distributed
    with _CREWS_LOCK:
        if client not in _CREWS:
            _CREWS[client] = Crew()
            threading.Thread(target=_end_with_client, args=(dask.get_worker(), client), daemon=True).start()
        crew = _CREWS[client]
    return crew.call(function, task, timeout)


def _end_with_client(worker: Any, client: str) -> None:
    """The scheduler cancels the tasks of a client that has gone, but Dask lets those that have started run on."""
    while any(str(key).startswith(client) and task.state not in _GIVEN_UP
              for key, task in list(worker.state.tasks.items())):
        time.sleep(POLL_SECONDS)
    with _CREWS_LOCK:
        _CREWS.pop(client).close()


def run_on_cluster(function: Callable[[T], R], tasks: Sequence[T], address: str, timeout: float,
                   budget: float | None) -> Generator[tuple[int, R | Lost], None, None]:
    try:
        import distributed
    except ImportError:
        raise InputError("--scheduler needs Dask: pip install 'fmacontract[dask]'") from None
    dask: Any = distributed
    try:
        client = dask.Client(address, timeout=CONNECT_SECONDS, set_as_default=False)
    except (OSError, ValueError) as error:
        raise InputError(f"cannot reach a Dask scheduler at '{address}': {error}") from None
    with client:
        indices = {client.submit(_isolated, function, task, timeout, __version__, client.id,
                                 key=f"{client.id}-{index}", priority=-index): index
                   for index, task in enumerate(tasks)}
        for future in _as_completed(client, list(indices), address, budget):
            try:
                yield indices[future], future.result()
            except InputError:
                raise
            except Exception as error:  # Killed workers, a lost scheduler, or a cluster without our package.
                yield indices[future], Lost(f"the cluster failed ({type(error).__name__}: {error})")


def _as_completed(client: Any, futures: list[Any], address: str, budget: float | None) -> Iterator[Any]:
    """Dask's own would wait for ever on a cluster without workers."""
    finished: queue.SimpleQueue[Any] = queue.SimpleQueue()
    for future in futures:
        future.add_done_callback(finished.put)
    started = staffed = time.monotonic()
    left = len(futures)
    while left:
        if budget is not None and time.monotonic() - started > budget:
            raise TimeoutError
        try:
            yield finished.get(timeout=POLL_SECONDS)
            left, staffed = left - 1, time.monotonic()
        except queue.Empty:
            if client.status != "running" or client.nthreads():
                staffed = time.monotonic()
            elif time.monotonic() - staffed > WORKER_SECONDS:
                raise InputError(f"the Dask cluster at '{address}' has had no workers for {WORKER_SECONDS} s; "
                                 f"start some with: dask worker {address}") from None
