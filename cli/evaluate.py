"""dtamer evaluate"""

import json
from pathlib import Path
from typing import TYPE_CHECKING

import click

from dtamer.cli.options import FILE, PATH, json_option, task_options
from dtamer.cli.output import say, telling_of_replacements, warn

if TYPE_CHECKING:
    from dtamer.runtime.tasks.options import Options


@click.command("evaluate")
@click.argument("path", metavar="RUN|AGENT|POLICY", type=PATH)
@click.option("--games", type=click.IntRange(1), default=10, show_default=True, metavar="N")
@click.option("--env", metavar="ID", help="A Gymnasium task. [default: the one that was taught]")
@click.option("--seed", type=click.IntRange(0), default=0, metavar="N", help="Picks the starts.")
@json_option
@click.option("--video", type=FILE, metavar="FILE.gif", help="Film the first game.")
@task_options("observe", "crop", "idle", "between-games")
def command(
    options: "Options",
    path: Path,
    games: int,
    env: str | None,
    seed: int,
    as_json: bool,
    video: Path | None,
) -> None:
    """Score a taught agent, with learning off."""
    from dtamer.runtime.activities.evaluate import evaluate
    from dtamer.runtime.activities.rebuild import load_player
    from dtamer.runtime.activities.taught import open_taught
    from dtamer.runtime.display.video import Video
    from dtamer.runtime.storage.files import atomic_write

    agent = load_player(path, warn)
    with open_taught(agent, env, seed, options, by_name=False) as task:
        if (own := agent.spec.names) != (offered := task.spec.actions.names):
            taken = f"{', '.join(own)} are taken as {', '.join(offered)}"
            say(f"The agent's actions {taken}, in that order.", err=True)
        watchers = [Video(video, task.spec)] if video else []
        scores = evaluate(agent, task, games, watchers)
    if video:
        with telling_of_replacements(err=as_json), atomic_write(video) as file:
            watchers[0].write(file)
    mean, said = sum(scores) / games, task.successes  # some speak only of a success
    won = None if set(said) == {None} else said.count(True)
    if as_json:
        rate = {} if won is None else {"success_rate": won / games}
        say(json.dumps({"task": task.name, "seed": seed, "scores": scores, "mean": mean} | rate))
        return
    say(f"Read {path}, and played {task.name} with learning off.")
    say(f"Scores: {' '.join(f'{score:.12g}' for score in scores)}\nMean: {mean:.1f}")
    if won is not None:
        say(f"Success rate: {won / games:.0%} ({won} of {games} games)")
    if video:
        say(f"Wrote the first game to {video}.")
