"""The default encoder, whole. Its ONNX file is traced from this."""

import math
from itertools import pairwise
from typing import Any

import torch
from torch import Tensor, nn

from dtamer.runtime.encoders.preprocess import LUMA, SIZE
from dtamer.trainer.encoders.default.backbone import STRIDE, Backbone
from dtamer.trainer.encoders.default.light import Light
from dtamer.trainer.encoders.default.novelty import (
    Novelty,
    describe_foreground,
    describe_scene,
    exposure,
)
from dtamer.trainer.encoders.default.part import Part, flat
from dtamer.trainer.encoders.default.places.features import Features, untrained_features, zones
from dtamer.trainer.encoders.default.places.layout import Layout
from dtamer.trainer.encoders.default.places.pixels import HUES, NAMES, Foreground, Pixels, name_bins
from dtamer.trainer.encoders.default.places.tracker import Tracker, Trail, untrained_tracker
from dtamer.trainer.encoders.default.scene import Scene
from dtamer.trainer.encoders.default.settings import Settings


class Model(nn.Module):
    """frame ─► light ─► foreground ─► tracker ─► features of places, and the layout
          └───► backbone ─► scene, and novelty

    It has only the parts that its frames need. docs/encoders.md tells which those are.
    """

    arch = "places"
    light: Light | None
    foreground: Foreground | None
    tracker: Tracker | None
    features: Features | None
    layout: Layout | None
    backbone: Backbone | None
    scene: Scene | None
    novelty: Novelty | None

    def __init__(
        self, size: tuple[int, int], grey: bool, settings: Settings, **parts: Part
    ) -> None:
        super().__init__()
        self.size, self.grey, self.settings = size, grey, settings
        for name in PARTS:
            setattr(self, name, parts.get(name))
        self.slots = self.tracker.slots if self.tracker else 0
        self.grid = [math.ceil(side / STRIDE) for side in size] if self.scene else [0, 0]
        # The parts of its memory: keypoints, novelty, attention, and the tracker's background.
        self.lengths = [3 * self.slots, int(bool(self.novelty)), math.prod(self.grid)]
        self.lengths.append(math.prod(self.tracker.remembered) if self.tracker else 0)
        self.memory = sum(self.lengths)

    @classmethod
    def from_weights(cls, weights: dict[str, Tensor], structure: dict[str, Any]) -> "Model":
        (height, width), settings = structure["size"], Settings(**structure["settings"])
        if max(height, width, settings.cells, settings.knots) > SIZE:
            raise ValueError("a size out of range")
        own: dict[str, dict[str, Tensor]] = {}
        for key, value in weights.items():
            part, name = key.split(".")
            own.setdefault(part, {})[name] = value
        fitted = settings.beside_scene() if "scene" in own else settings
        parts = {part: PARTS[part](fitted, **values) for part, values in own.items()}
        return cls((height, width), structure["grey"], settings, **parts)

    def structure(self) -> dict[str, Any]:
        return {"size": self.size, "grey": self.grey, "settings": vars(self.settings)}

    def describe(self) -> dict[str, Any]:
        """What the ONNX file's metadata says of its features and its memory."""
        follows = list(self.features.names) if self.features else []
        for family, part in ("layout", self.layout), ("scene", self.scene):
            follows += [
                (family, [], str(axis)) for axis in range(part.code.shape[1] if part else 0)
            ]
        own = {"kinds": self.slots, "follows": follows, "novelty": bool(self.novelty)}
        return own | ({"attention": self.grid} if self.scene else {})

    def planes(self, frames: Tensor) -> Tensor:
        """N×H×W×3 uint8 to N×3×H×W grey levels. One made from grey frames turns all grey."""
        if self.grey:
            return (frames.float() @ torch.from_numpy(LUMA)).floor()[:, None].expand(-1, 3, -1, -1)
        return frames.permute(0, 3, 1, 2).float()

    def pixels(self, planes: Tensor) -> Pixels:
        assert self.foreground
        if (step := self.foreground.settings.step) > 1:
            planes = planes[..., ::step, ::step]
        return self.foreground(self.light(planes) if self.light else planes)

    def forward(self, frames: Tensor, memory: Tensor) -> tuple[Tensor, Tensor]:
        """Frames and their memories, to their features and next memories."""
        planes, features, after = self.planes(frames), [], {}
        ends = [sum(self.lengths[:count]) for count in range(5)]
        points, novelty, _, background = (memory[:, a:b] for a, b in pairwise(ends))
        if self.tracker and self.features:
            before, pixels = Trail.unpack(points, background, self.tracker), self.pixels(planes)
            keypoints, trail = self.tracker(self.tracker.maps(pixels), before)
            weights = pixels.weights.view(-1, *self.tracker.size)
            features.append(self.features(keypoints, before, zones(weights, self.settings)))
            if self.layout:
                features.append(self.layout(flat(weights)))
            after[0] = flat(torch.cat([trail.presence, trail.centre], 2))
            if self.tracker.contested:
                after[3] = flat(trail.background)
        if self.backbone and self.scene:
            maps = self.backbone(planes)
            code, after[2] = self.scene(maps)
            features.append(code)
        if self.novelty:
            seen = describe_scene(maps) if self.scene else describe_foreground(pixels)
            after[1] = self.novelty(seen, exposure(planes), novelty)
        return torch.cat(features, 1), torch.cat([after[part] for part in sorted(after)], 1)


PARTS: dict[str, type[Part]] = {
    kind.__name__.lower(): kind
    for kind in (Light, Foreground, Tracker, Features, Layout, Backbone, Scene, Novelty)
}


def untrained(settings: Settings) -> Model:
    """`general`: its slots are the names of colours, and they count everywhere."""
    size = settings.side, settings.side
    everywhere = torch.ones(len(NAMES), *size, dtype=torch.bool)
    trust = [1.0 if name in HUES else settings.neutral_scale for name in NAMES]
    return Model(
        size,
        False,
        settings,
        foreground=Foreground(settings, background=torch.zeros(0, *size)),
        tracker=untrained_tracker(
            name_bins(settings), torch.arange(len(NAMES)), everywhere, settings
        ),
        features=untrained_features(trust, settings),
    )
