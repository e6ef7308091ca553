"""dtamer export"""

from pathlib import Path

import click

from dtamer.cli.options import FILE, PATH
from dtamer.cli.output import destination, say, warn


@click.command()
@click.argument("source", metavar="[CHECKPOINT|RUN|AGENT]", required=False, type=PATH)
@click.option(
    "--out",
    type=FILE,
    help="[default: encoders/NAME.onnx or policies/NAME.onnx, or else a free name beside it]",
)
def command(source: Path | None, out: Path | None) -> None:
    """Write a checkpoint's encoder, or a taught agent's whole policy, as ONNX.

    The default is the newest checkpoint in checkpoints/.
    """
    from dtamer.runtime.activities.folders import CHECKPOINTS
    from dtamer.runtime.errors import InputError
    from dtamer.runtime.formats.kinds import FileKind, kind_of
    from dtamer.runtime.storage.files import newest_first

    source = source or next(iter(newest_first(CHECKPOINTS, ".pt")), None)
    if source is None:
        raise InputError(
            f"there is no checkpoint in {CHECKPOINTS}/: run dtamer pretrain first, or name a run"
        )
    if out and out.suffix.lower() != ".onnx":
        raise InputError(f"{out} is not named like an ONNX file: end --out in .onnx")
    if source.is_dir() or kind_of(source) == FileKind.AGENT or source.suffix.lower() == ".npz":
        _export_policy(source, out)
    else:
        _export_encoder(source, out)


def _export_policy(source: Path, out: Path | None) -> None:
    from dtamer.runtime.activities.folders import POLICIES
    from dtamer.runtime.errors import quote, require

    require("onnx", "export")
    from dtamer.trainer.export.policy import export_taught

    name = source.resolve().name if source.is_dir() else source.stem
    with destination(out, POLICIES / f"{name}.onnx") as path:
        checked = export_taught(source, path, warn)
    logged = f"{checked.steps:,} logged steps and " * bool(checked.steps)
    say(
        f"Wrote {path} ({path.stat().st_size / 1000:.0f} kB). It acts as "
        f"the agent does on {logged}{checked.observations} generated observations."
    )
    say(f"Next: dtamer run {quote(path)}")


def _export_encoder(source: Path, out: Path | None) -> None:
    from dtamer.runtime.activities.folders import ENCODERS
    from dtamer.runtime.errors import InputError, quote, require
    from dtamer.runtime.formats.kinds import FileKind, kind_of, refuse_other_kind

    remedy = "give a run, an agent file or a checkpoint"
    refuse_other_kind(source, FileKind.CHECKPOINT, remedy)
    if kind_of(source) is None and source.suffix != ".pt":
        cause = "is not one of dtamer's files" if source.exists() else "does not exist"
        raise InputError(f"{source} {cause}: {remedy}")
    for module in ("torch", "onnx"):
        require(module, "trainer")
    from dtamer.trainer.encoders.checkpoint import load_checkpoint
    from dtamer.trainer.export.encoder import export

    loaded = load_checkpoint(source)
    say(f"Read {source}, trained on {loaded.info['task'] or 'your own frames'}.")
    with destination(out, ENCODERS / f"{source.stem}.onnx") as path:
        difference = export(loaded, path)
    say(
        f"Wrote {path} ({path.stat().st_size / 1000:.0f} kB). "
        f"Its features match torch's to {difference:.0e}."
    )
    if run := loaded.info["made"].get("run"):
        say(f"Next, to keep its teaching: dtamer replay {quote(run)} --encoder {quote(path)}")
        return
    # One that was made from loose footage is the default only for a robot with no sensors.
    task = "" if loaded.info["task"] else " --env my_robot.py:make"
    say(f"Next: dtamer train{task}{f' --encoder {quote(path)}' if out or task else ''}")
