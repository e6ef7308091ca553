"""Making runs on Dask. A job takes with it all that it needs, and its run comes back as bytes."""

import logging
import shutil
import sys
import tempfile
from collections.abc import Callable, Iterable, Iterator, Mapping
from contextlib import ExitStack, contextmanager
from pathlib import Path

from distributed import Client, LocalCluster, UploadFile, as_completed, get_worker
from tqdm import tqdm

from dtamer.runtime.errors import InputError
from dtamer.runtime.files import atomic_write, partial_name, sync_folder
from dtamer.runtime.runlog.format import AGENT, LOG

Job = Callable[[Path], None]  # writes a run at the path that it is given

CONNECT_SECONDS = 10


@contextmanager
def connect(scheduler: str | None, workers: int) -> Iterator[Client]:
    """To that scheduler, or else to so many new processes on this machine."""
    with ExitStack() as stack:
        if scheduler is None:
            cluster = LocalCluster(
                n_workers=workers,
                threads_per_worker=1,
                memory_limit=0,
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
    paths = {
        client.submit(_perform, job, pure=False, priority=-order): path
        for order, (path, job) in enumerate(jobs.items())
    }
    failures = []
    with tqdm(total=len(jobs), unit="run", smoothing=0) as progress:
        for future in as_completed(list(paths), loop=client.loop):
            path = paths.pop(future)
            try:
                files = future.result()
            except Exception as error:  # a user's learner may raise anything
                cause = error if isinstance(error, InputError) else repr(error)
                failures.append(f"{path.name} ({cause})")
            else:
                _store(path, files)
            future.release()
            progress.update()
    if failures:
        raise InputError(
            f"{len(failures)} of {len(jobs)} runs failed, the first being {failures[0]}: "
            "mend that and run this again, which skips the finished ones"
        )


def _perform(job: Job) -> dict[str, bytes]:
    with tempfile.TemporaryDirectory(dir=get_worker().local_directory) as scratch:
        job(run := Path(scratch, "run"))
        return {name: (run / name).read_bytes() for name in (LOG, AGENT) if (run / name).exists()}


def _store(path: Path, files: dict[str, bytes]) -> None:
    """The run is whole or absent, so one that exists is finished."""
    partial = partial_name(path)
    try:
        for name in files.keys() & {LOG, AGENT}:
            with atomic_write(partial / name) as file:
                file.write(files[name])
        partial.rename(path)
        sync_folder(path.parent)
    finally:
        shutil.rmtree(partial, ignore_errors=True)
