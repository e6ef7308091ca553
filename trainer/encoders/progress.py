"""What every architecture's training shows and heeds: a progress bar, and Ctrl-C."""

import signal
import threading
from collections.abc import Iterator
from contextlib import contextmanager

from tqdm import tqdm


def progress_bar(total: float) -> tqdm:
    layout = "Training {percentage:3.0f}%|{bar}| {remaining} left"
    return tqdm(total=total, bar_format=layout, disable=None)


@contextmanager
def interruption() -> Iterator[threading.Event]:
    """Turn Ctrl-C into a flag, so that it cannot land in the middle of an update."""
    interrupted = threading.Event()
    if threading.current_thread() is not threading.main_thread():  # which alone hears signals
        yield interrupted
        return
    before = signal.signal(signal.SIGINT, lambda *_: interrupted.set())
    try:
        yield interrupted
    finally:
        signal.signal(signal.SIGINT, before)
