"""The frozen backbone: the first nine blocks of MobileNetV3-small, with timm's ImageNet weights."""

from pathlib import Path

import torch
from torch import Tensor
from torch.nn.functional import avg_pool2d, conv2d, hardsigmoid, hardswish, relu

from dtamer.runtime.errors import InputError, require
from dtamer.trainer.encoders.default.part import Part
from dtamer.trainer.encoders.default.settings import Settings

REPOSITORY, FILE = "timm/mobilenetv3_small_100.lamb_in1k", "model.safetensors"
REVISION = "76b303ec28c466e9df37f4745dfb7aef20ab87ae"
STRIDE, CHANNELS = 32, (96, 48)  # of the last block's map, and of the one before it
_FINER = 2.0  # the weight of that one, which gives the two about the same variance
# Each block's stride and activation, by timm's name for it.
_BLOCKS = {"0_0": (2, relu), "1_0": (2, relu), "1_1": (1, relu), "2_0": (2, hardswish)}
_BLOCKS |= dict.fromkeys(("2_1", "2_2", "3_0", "3_1"), (1, hardswish)) | {"4_0": (2, hardswish)}
_FLAT = 4.0  # grey levels; keeps the noise of a blank frame from being amplified
_REMEDY = f"fetch {FILE} from Hugging Face's {REPOSITORY}, and name its folder with --backbone"


class Backbone(Part):
    def forward(self, planes: Tensor) -> Tensor:
        """N×3×H×W grey levels, which are first standardised, to the last two blocks' maps."""
        x = planes - planes.mean((2, 3), True)
        x = x / ((x * x).mean((1, 2, 3), True).sqrt() + _FLAT)
        if not torch.compiler.is_exporting():  # it takes torch half the time
            x = x.contiguous(memory_format=torch.channels_last)
        x = hardswish(self._convolve(x, "stem", 2))
        for block, (stride, activation) in _BLOCKS.items():
            finer = y = x
            if hasattr(self, f"{block}_expand"):
                y = activation(self._convolve(y, f"{block}_expand"))
            y = activation(self._convolve(y, f"{block}_depthwise", stride))
            if hasattr(self, f"{block}_squeeze"):
                squeezed = relu(self._convolve(y.mean((2, 3), True), f"{block}_squeeze"))
                y = y * hardsigmoid(self._convolve(squeezed, f"{block}_excite"))
            y = self._convolve(y, f"{block}_project")
            x = x + y if y.shape[1:] == x.shape[1:] else y
        return torch.cat([x, _FINER * avg_pool2d(finer, 2, ceil_mode=True)], 1)

    def _convolve(self, x: Tensor, name: str, stride: int = 1) -> Tensor:
        weight, bias = self.get_buffer(name), self.get_buffer(f"{name}_bias")
        return conv2d(
            x, weight, bias, stride, weight.shape[3] // 2, 1, x.shape[1] // weight.shape[1]
        )


def load_backbone(folder: Path | None, settings: Settings) -> Backbone:
    """From a folder that holds FILE, or else from Hugging Face, whose client keeps a copy."""
    for module in ("huggingface_hub", "safetensors"):
        require(module, "trainer")
    from huggingface_hub import hf_hub_download
    from safetensors.torch import load_file

    try:
        path = (
            folder / FILE if folder else Path(hf_hub_download(REPOSITORY, FILE, revision=REVISION))
        )
    except Exception as error:  # those of its HTTP library come through too
        raise InputError(
            f"these frames need a pretrained backbone, which could not be downloaded: {_REMEDY}"
        ) from error
    try:
        backbone = Backbone(settings, **_convolutions(load_file(path)))
        if backbone(torch.zeros(1, 3, STRIDE, STRIDE)).isfinite().sum() != sum(CHANNELS):
            raise ValueError("another network")
    except Exception as error:  # safetensors and torch raise many kinds
        cause = "is damaged, or of another network" if path.is_file() else "does not exist"
        raise InputError(f"{path} {cause}: {_REMEDY}") from error
    return backbone


def _convolutions(timm: dict[str, Tensor]) -> dict[str, Tensor]:
    """The weight and bias of each, with the batch norm after it folded in."""
    layers = {"stem": ("conv_stem", "bn1")}
    for block in _BLOCKS:
        own = {"expand": "conv_pw", "depthwise": "conv_dw", "project": "conv_pwl"}
        if block == "0_0":
            own = {"depthwise": "conv_dw", "project": "conv_pw"}
        prefix = f"blocks.{block.replace('_', '.')}."
        for number, (name, layer) in enumerate(own.items(), 1):
            layers[f"{block}_{name}"] = prefix + layer, f"{prefix}bn{number}"
        if f"{prefix}se.conv_reduce.weight" in timm:
            layers[f"{block}_squeeze"] = f"{prefix}se.conv_reduce", ""
            layers[f"{block}_excite"] = f"{prefix}se.conv_expand", ""
    weights: dict[str, Tensor] = {}
    for name, (layer, norm) in layers.items():
        weight, bias = timm[f"{layer}.weight"], timm[f"{norm or layer}.bias"]
        if norm:
            scale = timm[f"{norm}.weight"] / (timm[f"{norm}.running_var"] + 1e-5).sqrt()
            weight = weight * scale[:, None, None, None]
            bias = bias - timm[f"{norm}.running_mean"] * scale
        weights |= {name: weight, f"{name}_bias": bias.clone()}
    return weights
