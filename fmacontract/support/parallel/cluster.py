"""Tasks on a Dask cluster. Dask runs a dead worker's tasks again; it cannot stop a hung one, so ours do that."""

from collections.abc import Callable, Generator, Sequence
from typing import Any, TypeVar

from fmacontract.support.errors import InputError
from fmacontract.support.parallel.tasks import Crew
from fmacontract.support.parallel.worker import Lost
from fmacontract.support.version import __version__

CONNECT_SECONDS = 10
T = TypeVar("T")
R = TypeVar("R")

_CREW = Crew()  # Of the Dask worker that imports this. Its processes end when that one does.


def _isolated(function: Callable[[T], R], task: T, timeout: float, version: str) -> R | Lost:
    if version != __version__:
        raise InputError(f"the cluster has fmacontract {__version__}, and this machine has {version}")
    return _CREW.call(function, task, timeout)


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
        indices = {client.submit(_isolated, function, task, timeout, __version__, pure=False,
                                 priority=-index): index for index, task in enumerate(tasks)}
        for future in dask.as_completed(indices, loop=client.loop, timeout=budget):
            try:
                yield indices[future], future.result()
            except InputError:
                raise
            except Exception as error:  # Killed workers, a lost scheduler, or a cluster without our package.
                yield indices[future], Lost(f"the cluster failed ({type(error).__name__}: {error})")
