"""The checkpoint file: a torch archive of plain values and tensors, read without pickled code."""

import zipfile
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import torch
from torch import Tensor

from dtamer.runtime.errors import InputError, without_secrets
from dtamer.runtime.formats.checksum import MISMATCH, append_zip_checksum
from dtamer.runtime.formats.kinds import FileKind, reading, refuse_newer, refuse_other_kind
from dtamer.runtime.storage.files import atomic_write
from dtamer.trainer.encoders.autoencoder import Autoencoder
from dtamer.trainer.encoders.default.model import Model
from dtamer.trainer.legacy.checkpoint import older_model
from dtamer.trainer.legacy.compact import Compact
from dtamer.trainer.legacy.places import FirstPlaces

FORMAT_VERSION = 4
MAX_BYTES = 64 * 2**20  # unpacked; a real one is under 5 MB
REMEDY = "give a file from dtamer pretrain"

Recurrent = Model | FirstPlaces  # these take one frame in colour, and a memory
Network = Recurrent | Autoencoder | Compact


@dataclass(frozen=True)
class Checkpoint:
    model: Network
    info: dict[str, Any]  # as `Footage.describe` gives it, and `made`: how it was trained
    examples: Tensor  # real inputs, on which an export is checked
    version: int = FORMAT_VERSION  # of the file that it was read from

    @property
    def samples(self) -> int:
        """How many it has been trained on, if that was by gradient descent."""
        return int(self.info["made"].get("samples", 0))

    def save(self, path: Path) -> None:
        contents = {
            "kind": "checkpoint",
            "version": FORMAT_VERSION,
            "arch": self.model.arch,
            "weights": {name: value.cpu() for name, value in self.model.state_dict().items()},
            "info": without_secrets(self.info),
            "examples": self.examples.cpu(),
        }
        if isinstance(self.model, Model):
            contents["structure"] = self.model.structure()
        with atomic_write(path) as file:
            torch.save(contents, file)
            append_zip_checksum(file)


def load_checkpoint(path: Path) -> Checkpoint:
    if not path.is_file():
        raise InputError(f"there is no checkpoint {path}: make one with dtamer pretrain")
    refuse_other_kind(path, FileKind.CHECKPOINT, REMEDY)
    with path.open("rb") as file, reading(file, path, FileKind.CHECKPOINT, REMEDY):
        _check_archive(path)
        contents = torch.load(path, "cpu", weights_only=True)
        if not isinstance(contents, dict) or contents.get("kind") != "checkpoint":
            raise InputError(f"{path} is torch's, but not a checkpoint of dtamer's: {REMEDY}")
        refuse_newer(contents["version"], FORMAT_VERSION, path)
        model = _model(contents).eval()
        return Checkpoint(model, contents["info"], contents["examples"], contents["version"])


def _check_archive(path: Path) -> None:
    """torch checks neither its size nor the zip's own CRCs."""
    with zipfile.ZipFile(path) as archive:
        if sum(member.file_size for member in archive.infolist()) > MAX_BYTES:
            raise InputError(f"{path} unpacks to over {MAX_BYTES >> 20} MB: {REMEDY}")
        if archive.testzip():
            raise InputError(f"{path} is {MISMATCH}: use another copy, or pretrain again")
        if not any(name.endswith("/data.pkl") for name in archive.namelist()):
            raise InputError(f"{path} is {FileKind.ZIP}, not {FileKind.CHECKPOINT}: {REMEDY}")


def describe_checkpoint(path: Path) -> dict[str, Any]:
    checkpoint = load_checkpoint(Path(path))
    model = checkpoint.model
    encoder = model if isinstance(model, Recurrent) else model.encoder
    fitted = encoder.state_dict().values() if isinstance(model, Model) else encoder.parameters()
    return {
        "kind": "checkpoint",
        "version": checkpoint.version,
        "arch": model.arch,
        "parameters": sum(value.numel() for value in fitted),
    } | checkpoint.info


def _model(contents: dict[str, Any]) -> Network:
    if contents["version"] < FORMAT_VERSION:
        return older_model(contents)
    if contents["arch"] == Model.arch:
        return Model.from_weights(contents["weights"], contents["structure"])
    model = Autoencoder()
    model.load_state_dict(contents["weights"])
    return model
