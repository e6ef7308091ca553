"""The models in older checkpoints: `compact` or `paper` in version 1, and `places` in 2 and 3."""

from typing import Any

from dtamer.trainer.encoders.autoencoder import Autoencoder
from dtamer.trainer.legacy.compact import Compact
from dtamer.trainer.legacy.places import FirstPlaces


def older_model(contents: dict[str, Any]) -> Autoencoder | Compact | FirstPlaces:
    """What `info` lacks is filled in when the exported encoder is opened."""
    arch, weights = contents["arch"], dict(contents["weights"])
    if arch == FirstPlaces.arch:
        return FirstPlaces(weights, contents["settings"])
    model = Compact() if arch == Compact.arch else Autoencoder()
    model.load_state_dict(_grey_weights(arch, weights) if contents["version"] == 1 else weights)
    return model


def _grey_weights(arch: str, weights: dict[str, Any]) -> dict[str, Any]:
    """The two were one class, and each stored buffers that only the other used."""
    del weights["spread"]
    if arch == "paper":
        weights["scale"] = weights.pop("mix").diagonal()
        return weights
    return {
        name.removeprefix("layout."): value
        for name, value in weights.items()
        if not name.startswith(("decoder.", "background"))
    }
