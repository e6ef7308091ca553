"""Making runs on Dask. A job takes with it all that it needs, and its run comes back as bytes."""

import logging
import sys
import tempfile
from collections.abc import Iterable, Iterator, Mapping
from concurrent.futures import CancelledError
from contextlib import ExitStack, contextmanager
from itertools import islice
from pathlib import Path
from typing import Any, Protocol

import dask
from distributed import Client, KilledWorker, LocalCluster, UploadFile, as_completed, get_worker
from distributed.client import ClosedClientError
from distributed.comm import CommClosedError
from distributed.utils import silence_logging_cmgr
from tqdm import tqdm

from dtamer.runtime.errors import InputError
from dtamer.runtime.storage.files import atomic_folder, atomic_write
from dtamer.runtime.storage.runlog.format import AGENT, LOG
from dtamer.trainer.experiments.scoring import SCORES

Result = dict[str, bytes] | str  # a run's files, or why there are none

FILES = {LOG, AGENT, SCORES}
CONNECT_SECONDS = 10
WAITING = 32  # each job holds an encoder, so a scheduler is given only a few at a time
AGAIN = "run this again, which skips the finished runs"
# Ctrl-C reaches every process of a terminal. This one hears it, and closes the workers.
IGNORE_CTRL_C = "import signal; signal.signal(signal.SIGINT, signal.SIG_IGN)"

# Dask's watch on itself would take its time from the cores that the runs are on.
LOCAL_SETTINGS = {
    "distributed.worker.profile.enabled": False,
    "distributed.admin.tick.interval": "1s",
    "distributed.admin.system-monitor.interval": "5s",
    "distributed.admin.system-monitor.gil.enabled": False,
    "distributed.scheduler.worker-saturation": 1.0,
    # Its default makes glibc fetch fresh pages for every frame.
    "distributed.nanny.pre-spawn-environ.MALLOC_TRIM_THRESHOLD_": None,
}


class Job(Protocol):
    def recipe(self) -> dict[str, Any]:
        """All that the user chose. It is logged, so that a finished run can be recognised."""

    def __call__(self, out: Path) -> None: ...


@contextmanager
def connect(scheduler: str | None, workers: int) -> Iterator[Client]:
    """To that scheduler, or else to so many new processes on this machine."""
    with ExitStack() as stack:
        stack.enter_context(silence_logging_cmgr(logging.CRITICAL))
        if scheduler is None:
            stack.enter_context(dask.config.set(LOCAL_SETTINGS))
            cluster = LocalCluster(
                n_workers=workers,
                threads_per_worker=1,
                memory_limit=0,
                preload=[IGNORE_CTRL_C],
                silence_logs=logging.CRITICAL,
                dashboard_address=None,
                scheduler_kwargs={"dashboard_address": "127.0.0.1:0"},
            )
            scheduler = stack.enter_context(cluster).scheduler_address
        try:
            client = Client(scheduler, timeout=CONNECT_SECONDS, set_as_default=False)
        except (OSError, ValueError) as error:
            raise InputError(
                f"cannot reach a Dask scheduler at {scheduler} ({error}): "
                "give the address that dask scheduler prints, such as tcp://HOST:8786"
            ) from error
        yield stack.enter_context(client)


def send_modules(client: Client, names: Iterable[str]) -> None:
    """Give present and future workers each of these imported modules that is a single file."""
    for name in names:
        module = sys.modules[name]
        if not module.__package__ and module.__file__:
            try:
                client.register_plugin(UploadFile(module.__file__), name=f"dtamer-{name}")
            except ImportError as error:
                client.unregister_worker_plugin(f"dtamer-{name}")
                raise InputError(
                    f"the workers cannot import {name} ({error}): install what it needs on each"
                ) from error


def make_runs(client: Client, jobs: Mapping[Path, Job]) -> None:
    """Write each run as it arrives. Dask gives a dead worker's jobs to another."""
    failures = []
    with tqdm(total=len(jobs), unit="run", smoothing=0) as progress:
        try:
            for path, result in _results(client, jobs):
                if isinstance(result, str):
                    failures.append(f"{path.name} ({result})")
                else:
                    with atomic_folder(path) as partial:  # so one that exists is finished
                        for name in result.keys() & FILES:
                            with atomic_write(partial / name) as file:
                                file.write(result[name])
                progress.update()
        except (CancelledError, ClosedClientError, CommClosedError) as error:
            raise InputError(f"the scheduler has gone: start it and {AGAIN}") from error
    if failures:
        raise InputError(
            f"{len(failures)} of {len(jobs)} runs failed, the first being {failures[0]}: "
            f"mend that and {AGAIN}"
        )


def _results(client: Client, jobs: Mapping[Path, Job]) -> Iterator[tuple[Path, Result]]:
    unsent, finished = enumerate(jobs.items()), as_completed(loop=client.loop)
    paths: dict[object, Path] = {}
    while True:
        room = WAITING + sum(client.nthreads().values()) - len(paths)
        for order, (path, job) in islice(unsent, max(room, 0)):
            future = client.submit(_perform, job, pure=False, priority=-order)
            paths[future] = path
            finished.add(future)
        if not paths:
            return
        future = next(finished)
        try:
            result = future.result()
        except KilledWorker:
            result = "every worker that tried it died"
        yield paths.pop(future), result


def _perform(job: Job) -> Result:
    with tempfile.TemporaryDirectory(dir=get_worker().local_directory) as scratch:
        try:
            job(run := Path(scratch, "run"))
        except Exception as error:  # as text, because not every exception can be sent
            return str(error) if isinstance(error, InputError) else repr(error)
        return {name: (run / name).read_bytes() for name in FILES if (run / name).exists()}
