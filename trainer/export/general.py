"""Write the packaged `general` encoder: the default autoencoder before any training."""

import argparse
from pathlib import Path

import torch

from dtamer.trainer.encoders.checkpoint import Checkpoint
from dtamer.trainer.encoders.default.model import untrained
from dtamer.trainer.encoders.default.places.pixels import NAMES
from dtamer.trainer.encoders.default.settings import Settings
from dtamer.trainer.export.encoder import export

COMMAND = "python -m dtamer.trainer.export.general"


def write_general(out: Path) -> None:
    """It is checked against torch on squares of random colours."""
    model, generator = untrained(Settings()), torch.Generator().manual_seed(0)
    frames = torch.full((8, *model.size, 3), 128, dtype=torch.uint8)
    for frame in [*frames] * 6:
        y, x = torch.randint(min(model.size) - 5, (2,), generator=generator)
        frame[y : y + 5, x : x + 5] = torch.randint(256, (3,), generator=generator)
    info = {"arch": "general", "task": None, "frame_shape": None, "crop": None, "colours": NAMES}
    export(
        Checkpoint(model, info | {"made": {"command": f"{COMMAND} models/general.onnx"}}, frames),
        out,
    )


if __name__ == "__main__":
    parser = argparse.ArgumentParser(COMMAND, description=__doc__)
    parser.add_argument("out", type=Path, help="the packaged one is models/general.onnx")
    write_general(parser.parse_args().out)
