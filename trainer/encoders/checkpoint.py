"""The checkpoint file: a torch archive of plain values and tensors, read without pickled code."""

import zipfile
from dataclasses import asdict, dataclass
from pathlib import Path
from typing import Any

import torch
from torch import Tensor

from dtamer.runtime.errors import InputError, raise_unless_damage
from dtamer.runtime.formats.checksum import MISMATCH, append_zip_checksum, is_damaged
from dtamer.runtime.formats.kinds import FileKind, refuse_other_kind
from dtamer.runtime.storage.files import atomic_write
from dtamer.trainer.encoders.autoencoder import Autoencoder
from dtamer.trainer.encoders.places.model import PlacesAutoencoder
from dtamer.trainer.encoders.places.settings import Settings
from dtamer.trainer.legacy.checkpoint import upgrade
from dtamer.trainer.legacy.compact import Compact

FORMAT_VERSION = 3
MAX_BYTES = 64 * 2**20  # unpacked; a real one is under 4 MB
REMEDY = "give a file from dtamer pretrain"

Model = PlacesAutoencoder | Autoencoder | Compact


@dataclass(frozen=True)
class Checkpoint:
    model: Model
    info: dict[str, Any]  # as `Footage.describe` gives it, and `made`: how it was trained
    examples: Tensor  # real inputs, on which an export is checked
    version: int = FORMAT_VERSION  # of the file that it was read from

    def save(self, path: Path) -> None:
        contents = {
            "kind": "checkpoint",
            "version": FORMAT_VERSION,
            "arch": self.model.arch,
            "weights": {name: value.cpu() for name, value in self.model.state_dict().items()},
            "info": self.info,
            "examples": self.examples.cpu(),
        }
        if isinstance(self.model, PlacesAutoencoder):
            contents["settings"] = asdict(self.model.locator.settings)
        with atomic_write(path) as file:
            torch.save(contents, file)
            append_zip_checksum(file)


def load_checkpoint(path: Path) -> Checkpoint:
    if not path.is_file():
        raise InputError(f"there is no checkpoint {path}: make one with dtamer pretrain")
    refuse_other_kind(path, FileKind.CHECKPOINT, REMEDY)
    try:
        _check_archive(path)
        contents = torch.load(path, "cpu", weights_only=True)
        if not isinstance(contents, dict) or contents.get("kind") != "checkpoint":
            raise InputError(f"{path} is torch's, but not a checkpoint of dtamer's: {REMEDY}")
        if contents["version"] > FORMAT_VERSION:
            raise InputError(f"{path} was written by a newer dtamer: upgrade dtamer")
        model = _model(upgrade(contents)).eval()
        return Checkpoint(model, contents["info"], contents["examples"], contents["version"])
    except Exception as error:  # torch raises many kinds
        raise_unless_damage(error, path)
        cause = "is cut short, damaged or not a checkpoint" if path.stat().st_size else "is empty"
        raise InputError(f"{path} {cause}: {REMEDY}") from error


def _check_archive(path: Path) -> None:
    """torch checks neither its size nor the zip's own CRCs."""
    with path.open("rb") as file, zipfile.ZipFile(file) as archive:
        if sum(member.file_size for member in archive.infolist()) > MAX_BYTES:
            raise InputError(f"{path} unpacks to over {MAX_BYTES >> 20} MB: {REMEDY}")
        if is_damaged(file) or archive.testzip():
            raise InputError(f"{path} is {MISMATCH}: use another copy, or pretrain again")
        if not any(name.endswith("/data.pkl") for name in archive.namelist()):
            raise InputError(f"{path} is {FileKind.ZIP}, not {FileKind.CHECKPOINT}: {REMEDY}")


def describe_checkpoint(path: Path) -> dict[str, Any]:
    checkpoint = load_checkpoint(Path(path))
    model = checkpoint.model
    encoder = model.locator if isinstance(model, PlacesAutoencoder) else model.encoder
    return {
        "kind": "checkpoint",
        "version": checkpoint.version,
        "arch": model.arch,
        "parameters": sum(value.numel() for value in encoder.parameters()),
    } | checkpoint.info


def _model(contents: dict[str, Any]) -> Model:
    if contents["arch"] == PlacesAutoencoder.arch:
        return PlacesAutoencoder.from_weights(contents["weights"], Settings(**contents["settings"]))
    model = Compact() if contents["arch"] == Compact.arch else Autoencoder()
    model.load_state_dict(contents["weights"])
    return model
