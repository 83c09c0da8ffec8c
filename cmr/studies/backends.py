"""Where tasks run: on local processes or a Dask cluster. Each yields tasks as they finish."""

import os
import signal
import threading
import time
import warnings
from collections.abc import Generator
from concurrent.futures import BrokenExecutor, CancelledError
from contextlib import ExitStack
from typing import Any

from cmr.errors import InputError
from cmr.studies.tasks import Finished, Work, attempt, attempt_packed, pack

Results = Generator[Finished, None, None]

_MOST_RESTARTS = 3
_SECONDS_BETWEEN_CHECKS = 0.5


def locally(work: Work, tasks: list[int], jobs: int, cores: int) -> Results:
    """On up to `jobs` processes, which share the `cores` between them."""
    processes = min(jobs, cores, len(tasks))
    if processes > 1:
        return _in_processes(work, tasks, processes, cores // processes)
    return (attempt(work, task, cores) for task in tasks)


def _in_processes(work: Work, tasks: list[int], processes: int, threads: int) -> Results:
    from joblib import Parallel, delayed

    label, packed = pack(work)
    pending = dict.fromkeys(tasks)
    deaths = 0
    while pending:
        pool = Parallel(
            processes,
            backend="loky",
            return_as="generator_unordered",
            batch_size=1,
            max_nbytes=0,  # so that the data are written once, and mapped by each worker
            initializer=_follow,
            initargs=(os.getpid(),),
        )
        results = None
        try:
            results = pool(delayed(attempt_packed)(label, packed, i, threads) for i in [*pending])
            for finished in results:
                del pending[finished.task]
                deaths = 0
                yield finished
        except BrokenExecutor:
            deaths += 1
            if deaths > _MOST_RESTARTS:
                raise ChildProcessError(
                    f"worker processes died {deaths} times in a row, perhaps for lack of memory; "
                    "use fewer jobs"
                ) from None
        finally:
            if results is not None:
                # joblib warns of the tasks that an interruption cancels.
                with warnings.catch_warnings(action="ignore"):
                    results.close()


def _follow(parent: int) -> None:
    """Leave Ctrl-C to the parent, and end when it does, even if it is killed."""
    from tqdm import tqdm

    # tqdm's own lock is a semaphore, which Python warns of if a worker is ended abruptly.
    tqdm.set_lock(threading.RLock())

    def watch() -> None:
        while os.getppid() == started_by:
            time.sleep(_SECONDS_BETWEEN_CHECKS)
        os._exit(1)

    # On Windows a launcher can stand between the two.
    started_by = parent if os.name == "posix" else os.getppid()
    signal.signal(signal.SIGINT, signal.SIG_IGN)
    threading.Thread(target=watch, daemon=True).start()


def on_cluster(work: Work, tasks: list[int], scheduler: Any) -> Results:
    """On Dask's workers, one task to each of their threads.

    This uses Dask's client itself. joblib's Dask backend scatters the data, which needs workers
    to be up already and is lost with them, and it waits for ever on a task that Dask gives up.
    """
    try:
        import distributed
    except ImportError:
        raise InputError("a scheduler needs Dask; install cmr-sim[cluster]") from None

    with ExitStack() as stack:
        client = scheduler
        if not isinstance(client, distributed.Client):
            try:
                client = stack.enter_context(distributed.Client(scheduler, set_as_default=False))
            except (OSError, TypeError, ValueError) as error:
                raise InputError(
                    f"cannot reach a Dask scheduler at {scheduler!r} ({error}); check the address"
                ) from None
        label, packed = pack(work)
        # As a task's result, the data reach each worker once and outlive any of them.
        with warnings.catch_warnings():
            warnings.filterwarnings("ignore", "Sending large graph")
            shared = client.submit(_identity, packed, key=f"cmr-data-{label.token}")
        futures = [
            client.submit(attempt_packed, label, shared, i, 1, key=f"cmr-{label.token}-{i}")
            for i in tasks
        ]
        try:
            for future in distributed.as_completed(futures, loop=client.loop):
                yield future.result()
        except (distributed.KilledWorker, CancelledError) as error:
            raise ConnectionError(f"the cluster gave up a task ({error}); see its logs") from None
        finally:
            for future in (shared, *futures):
                future.release()


def _identity(value: Any) -> Any:
    return value
