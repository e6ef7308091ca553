"""dtamer export"""

from pathlib import Path

import click

from dtamer.cli.output import destination
from dtamer.cli.pretrain import CHECKPOINTS


@click.command()
@click.argument("checkpoint", required=False, type=click.Path(dir_okay=False, path_type=Path))
@click.option(
    "--out",
    type=click.Path(dir_okay=False, path_type=Path),
    help="[default: encoders/NAME.onnx, or else a free name beside it]",
)
def command(checkpoint: Path | None, out: Path | None) -> None:
    """Write a checkpoint's encoder as ONNX.

    CHECKPOINT is by default the newest in checkpoints/.
    """
    from dtamer.runtime.activities.defaults import ENCODERS
    from dtamer.runtime.errors import InputError, quote, require
    from dtamer.runtime.storage.files import newest_first

    source = checkpoint or next(iter(newest_first(CHECKPOINTS, ".pt")), None)
    if source is None:
        raise InputError(f"there is no checkpoint in {CHECKPOINTS}/: run dtamer pretrain first")
    if out and out.suffix.lower() != ".onnx":
        raise InputError(f"{out} is not named like an encoder: end --out in .onnx")
    for module in ("torch", "onnx"):
        require(module, "trainer")
    from dtamer.trainer.encoders.checkpoint import load_checkpoint
    from dtamer.trainer.export.encoder import export

    loaded = load_checkpoint(source)
    click.echo(f"Read {source}, trained on {loaded.info['task'] or 'your own frames'}.")
    with destination(out, ENCODERS / f"{source.stem}.onnx") as path:
        difference = export(loaded, path)
    click.echo(
        f"Wrote {path} ({path.stat().st_size / 1000:.0f} kB). "
        f"Its features match torch's to {difference:.0e}."
    )
    robot = "" if loaded.info["task"] else " --env my_robot.py:make"
    click.echo(f"Next: dtamer train{robot}{f' --encoder {quote(out)}' if out else ''}")
