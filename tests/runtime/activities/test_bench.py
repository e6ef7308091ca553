import json

import pytest

from dtamer.runtime.activities import bench
from dtamer.runtime.agent.core import Agent

pytestmark = pytest.mark.slow


@pytest.fixture
def board(monkeypatch):
    """A computer in virtual time, on which nothing takes any but `Agent.act`."""
    now, act = [0.0], Agent.act

    def wait(seconds):
        now[0] += max(seconds, 1e-9)

    def with_act_seconds(seconds):
        monkeypatch.setattr(Agent, "act", lambda *args: (wait(seconds), act(*args))[1])

    monkeypatch.setattr("time.perf_counter", lambda: now[0])
    monkeypatch.setattr("time.sleep", wait)
    monkeypatch.setattr("dtamer.runtime.storage.runlog.writer.STALL_SECONDS", float("inf"))
    monkeypatch.setattr(bench, "RUSHED_STEPS", 100)
    return with_act_seconds


@pytest.mark.parametrize(("seconds", "rate", "holds"), [(0.004, 20, True), (0.1, 10, False)])
def test_it_measures_the_board_and_leaves_nothing(
    dtamer, board, tmp_path, monkeypatch, seconds, rate, holds
):
    monkeypatch.setattr("tempfile.tempdir", str(tmp_path))
    board(seconds)
    figures = json.loads(dtamer("bench", "--json"))
    assert figures["holds"] is holds
    assert figures["steps_per_second"] == pytest.approx(rate, rel=0.01)
    assert figures["step_mean_ms"] == pytest.approx(1000 * seconds, rel=0.01)
    assert ("does not hold" not in dtamer("bench")) is holds
    assert not list(tmp_path.iterdir())
