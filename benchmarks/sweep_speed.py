"""Time the same sweep on one local worker and on two. The machine should be otherwise idle.

    python benchmarks/sweep_speed.py

Each time is of the whole `dtamer sweep` command, with starting Dask and writing the runs.
"""

import argparse
import subprocess
import sys
import tempfile
import time
from pathlib import Path

from dtamer.runtime.storage.runlog import Run

SWEEP = [sys.executable, "-c", "from dtamer.cli.main import main; main()", "sweep"]
SWEEP += ["--env", "ALE/Bowling-v5", "--learner", "paper", "--trainer", "novice"]


def measure(workers: int, seeds: int, minutes: float) -> tuple[float, list[object]]:
    """The seconds taken, and each run's games and presses."""
    with tempfile.TemporaryDirectory() as folder:
        options = f"--workers {workers} --seeds {seeds} --minutes {minutes}".split()
        began = time.perf_counter()
        subprocess.run([*SWEEP, *options], cwd=folder, check=True, stdout=subprocess.DEVNULL)
        seconds, results = time.perf_counter() - began, []
        for path in sorted(Path(folder, "sweep").iterdir()):
            with Run(path) as run:
                results += [run.games(), run.presses()]
    return seconds, results


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("--seeds", type=int, default=6)
    parser.add_argument("--minutes", type=float, default=15)
    args = parser.parse_args()
    (one, first), (two, second) = (measure(n, args.seeds, args.minutes) for n in (1, 2))
    print(f"{args.seeds} runs of {args.minutes:g} minutes: one worker {one:.1f} s, two {two:.1f} s")
    print(f"Two workers are {one / two:.2f}× as fast")
    print(f"The same games and presses: {first == second}")
    sys.exit(first != second)


if __name__ == "__main__":
    main()
