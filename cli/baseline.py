"""dtamer baseline"""

from contextlib import closing
from pathlib import Path
from typing import TYPE_CHECKING

import click

from dtamer.cli.options import new_folder_option, task_options
from dtamer.cli.output import say

if TYPE_CHECKING:
    from dtamer.runtime.tasks.options import Options


@click.command("baseline")
@click.argument("algorithm", type=click.Choice(["dqn", "ddqn", "a2c", "a3c"], case_sensitive=False))
@click.option("--env", metavar="ID", help="A Gymnasium task. [default: Bowling]")
@click.option("--minutes", type=float, default=15, help="Of wall-clock time. [default: 15]")
@click.option("--seed", type=click.IntRange(0, 2**31 - 1), default=0, metavar="N")
@new_folder_option()
@task_options("rate", "between-games", "idle")
def command(
    options: "Options", algorithm: str, env: str | None, minutes: float, seed: int, out: Path | None
) -> None:
    """Train DQN, Double DQN, A2C or A3C on the game's own reward, for comparison."""
    from dtamer.runtime.activities.defaults import default_run
    from dtamer.runtime.display.introduction import observing
    from dtamer.runtime.errors import quote, require
    from dtamer.runtime.storage.runlog import Run
    from dtamer.runtime.tasks import DEFAULT_TASK

    require("stable_baselines3", "trainer")
    from dtamer.trainer.experiments.baseline import Baseline

    baseline = Baseline(algorithm, env or DEFAULT_TASK, seed, minutes, options.given() or None)
    out = out or default_run(algorithm)
    say(f"Training {baseline.label} on {baseline.task} for {minutes:g} min into {out}.")
    with closing(baseline.open(seed)) as task:
        say(observing(task) + " Starting the workers may take a minute." * (algorithm == "a3c"))
    baseline(out)
    with Run(out) as run:
        games, steps = run.games(), run.sittings()[-1]["steps"]
    last_game = f", the last scoring {games[-1].score:.12g}" if games else ""
    say(
        f"Wrote {out}: {run.seconds / 60:.1f} minutes, {steps} steps; "
        f"games finished: {len(games)}{last_game}.\nNext: dtamer report {quote(out)}"
    )
