import os
import signal
from concurrent.futures import ThreadPoolExecutor

import pytest

from dtamer.runtime import signals

pytestmark = pytest.mark.skipif(os.name != "posix", reason="these are POSIX signals")


def users(number, frame):
    pass


@pytest.fixture(autouse=True)
def restored():
    before = signal.signal(signal.SIGUSR1, signal.SIG_DFL)
    yield
    signal.signal(signal.SIGUSR1, before)


@pytest.mark.parametrize(
    ("before", "if_unused", "taken"),
    [
        (signal.SIG_DFL, True, True),
        (users, False, True),
        (users, True, False),
        (signal.SIG_IGN, False, False),
    ],
)
def test_which_handlers_give_way_and_that_they_come_back(before, if_unused, taken):
    heard = []
    signal.signal(signal.SIGUSR1, before)
    with signals.handled(heard.append, ["SIGUSR1", "SIGNOTHERE"], if_unused) as installed:
        assert installed == taken
        signal.raise_signal(signal.SIGUSR1)
    assert [number.name for number in heard] == ["SIGUSR1"] * taken
    assert signal.getsignal(signal.SIGUSR1) == before


def test_another_thread_installs_nothing():
    def install():
        with signals.like_ctrl_c(), signals.handled(print) as installed:
            return installed

    with ThreadPoolExecutor() as pool:
        assert pool.submit(install).result() is False


def test_a_handler_that_a_robot_installs_as_it_opens_is_kept():
    with signals.like_ctrl_c():
        assert signal.getsignal(signal.SIGUSR1) == signal.default_int_handler
        signal.signal(signal.SIGUSR1, users)
    assert signal.getsignal(signal.SIGUSR1) == users
