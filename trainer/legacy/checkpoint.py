"""Checkpoints of version 1 are `compact` or `paper`, and those of version 2 are `places`."""

from typing import Any

RENAMED_SETTINGS = {
    "kinds": "slots",
    "rail_margin": "track_margin",
    "least_worth": "least_saliency",
    "stock_spread": "static_spread",
    "stock_worth": "static_saliency",
    "full_worth": "full_saliency",
    "worth_power": "saliency_power",
}


def upgrade(contents: dict[str, Any]) -> dict[str, Any]:
    """What `info` lacks is filled in when the exported encoder is opened."""
    if contents["version"] == 1:
        return contents | {"weights": _grey_weights(contents["arch"], dict(contents["weights"]))}
    if contents["version"] == 2:
        settings = {RENAMED_SETTINGS.get(k, k): value for k, value in contents["settings"].items()}
        return contents | {"settings": settings}
    return contents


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
