"""The checkpoint file: a torch archive of plain values and tensors, read without pickled code."""

import zipfile
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import torch
from torch import Tensor

from dtamer.runtime.errors import InputError
from dtamer.runtime.storage.files import atomic_write
from dtamer.trainer.encoders.autoencoder import Autoencoder

FORMAT_VERSION = 1
MAX_BYTES = 64 * 2**20  # unpacked; a real one is under 4 MB


@dataclass(frozen=True)
class Checkpoint:
    model: Autoencoder
    info: dict[str, Any]  # task, frame_shape, crop, and `made`: how it was trained
    examples: Tensor  # real frame stacks, on which an export is checked

    def save(self, path: Path) -> None:
        contents = {
            "kind": "checkpoint",
            "version": FORMAT_VERSION,
            "arch": self.model.arch,
            "weights": {name: value.cpu() for name, value in self.model.state_dict().items()},
            "info": self.info,
            "examples": self.examples.cpu(),
        }
        with atomic_write(path) as file:
            torch.save(contents, file)


def load_checkpoint(path: Path) -> Checkpoint:
    if not path.is_file():
        raise InputError(f"there is no checkpoint {path}: make one with dtamer pretrain")
    try:
        with zipfile.ZipFile(path) as archive:
            if sum(member.file_size for member in archive.infolist()) > MAX_BYTES:
                raise InputError(
                    f"{path} unpacks to over {MAX_BYTES >> 20} MB: give one from dtamer pretrain"
                )
        contents = torch.load(path, "cpu", weights_only=True)
        if contents["kind"] == "checkpoint" and contents["version"] > FORMAT_VERSION:
            raise InputError(f"{path} was written by a newer dtamer: upgrade dtamer")
        model = Autoencoder(contents["arch"])
        model.load_state_dict(contents["weights"])
        return Checkpoint(model.eval(), contents["info"], contents["examples"])
    except (InputError, PermissionError):
        raise
    except Exception as error:  # torch raises many kinds
        cause = "is cut short, damaged or not a checkpoint" if path.stat().st_size else "is empty"
        raise InputError(f"{path} {cause}: give a file from dtamer pretrain") from error


def describe_checkpoint(path: Path) -> dict[str, Any]:
    checkpoint = load_checkpoint(Path(path))
    return {
        "kind": "checkpoint",
        "version": FORMAT_VERSION,
        "arch": checkpoint.model.arch,
        "parameters": sum(value.numel() for value in checkpoint.model.encoder.parameters()),
    } | checkpoint.info
