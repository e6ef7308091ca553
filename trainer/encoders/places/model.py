"""The places autoencoder, whole."""

from typing import Any

from torch import Tensor, nn

from dtamer.runtime.encoders.preprocess import SIZE
from dtamer.trainer.encoders.places.decoder import Decoder
from dtamer.trainer.encoders.places.features import Features, remember
from dtamer.trainer.encoders.places.keypoints import Keypoints, Locator
from dtamer.trainer.encoders.places.settings import Settings


class PlacesAutoencoder(nn.Module):
    """frame ──locator──► keypoints ──decoder──► pixels, and keypoints ──features──► the head."""

    arch = "places"

    def __init__(self, locator: Locator, decoder: Decoder, features: Features) -> None:
        super().__init__()
        self.locator, self.decoder, self.features = locator, decoder, features
        self.memory = 3 * locator.slots

    @classmethod
    def from_weights(cls, weights: dict[str, Any], settings: Settings) -> "PlacesAutoencoder":
        if max(weights["locator.table"].shape[1:]) > SIZE:
            raise ValueError("a size out of range")
        exposure, lookup, table = (
            weights[f"locator.{name}"] for name in ("exposure", "lookup", "table")
        )
        locator = Locator(exposure, lookup, table, settings)
        features = Features(locator.slots, len(weights["features.chosen"]), settings)
        model = cls(locator, Decoder(locator.slots, locator.size, settings), features)
        model.load_state_dict(weights)
        return model

    def keypoints(self, frames: Tensor) -> Keypoints:
        return self.locator(self.locator.pixels(frames), len(frames))

    def forward(self, frames: Tensor, memory: Tensor) -> tuple[Tensor, Tensor]:
        """N×H×W×3 uint8 frames and their memories, to their features and next memories."""
        keypoints = self.keypoints(frames)
        return self.features(keypoints, memory), remember(keypoints)
