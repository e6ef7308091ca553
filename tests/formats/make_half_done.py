"""Add studies that an earlier release left half done. Run it with that release on the path:

    PYTHONPATH=CHECKOUT/.typing python tests/formats/make_half_done.py NAME...

The `-v1` study is from commit 03bab08, and the `-v2` studies are from e147752. In each, the last
participant, who is simulated, stops half way through their first teaching.
"""

import signal
import sys
from pathlib import Path

import gymnasium

from dtamer.cli.main import main

HERE = Path(__file__).parent
SHORT = "games = 0\npractice_minutes = 0\nminutes = 0.2\n"
STEPS = 240  # of a whole teaching
# Each one's file, and how many participants it has.
STUDIES = {
    "half-grey-v1": (f'task = "dtamer/Catch-v0"\n{SHORT}', 1),
    "half-default-v2": (f'task = "MountainCar-v0"\nrate = 20\n{SHORT}', 2),
    "half-named-v2": (
        f'task = "MountainCar-v0"\nrate = 20\ndesign = "within"\n{SHORT}\n'
        '[conditions.old]\nlearner = "kernel"\n\n[conditions.same]\nlearner = "judged"\n',
        1,
    ),
}


def make(out: Path, text: str, people: int) -> None:
    out.mkdir()
    (path := out / "study.toml").write_text(text)
    usual, left = gymnasium.wrappers.OrderEnforcing.step, [STEPS * people - STEPS // 2]

    def step(env, action):
        left[0] -= 1
        if not left[0]:
            signal.raise_signal(signal.SIGINT)
        return usual(env, action)

    gymnasium.wrappers.OrderEnforcing.step = step
    for number in range(1, people + 1):
        flags = "--feedback", "simulated", "--headless", "--participant", f"P{number}"
        main(["study", str(path), *flags], standalone_mode=False)
    gymnasium.wrappers.OrderEnforcing.step = usual
    for lock in out.rglob("*lock"):
        lock.unlink()


if __name__ == "__main__":
    signal.signal(signal.SIGINT, signal.default_int_handler)
    for name in sys.argv[1:]:
        make(HERE / name, *STUDIES[name])
