"""Networks on PyTorch: a library's own model, or a vision transformer on any device."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np
import torch
from torch import Tensor, nn
from torch.nn import functional

from fungiml.backbones.backbone import Backbone
from fungiml.backbones.towers.vit import Affine, ViT, forward
from fungiml.backbones.weights import Weights
from fungiml.cores import usable_cores

# A CPU gains nothing from batches that outgrow its caches; a GPU needs them to stay busy.
PHOTOS_PER_BATCH = {"cpu": 4, "mps": 32, "cuda": 128}  # of 224 pixels
TEXTS_PER_BATCH = {"cpu": 4, "mps": 8, "cuda": 32}
ROTARY_FREQUENCIES = ("inv_freq", "periods")  # in 16 bits they would shift distant positions

Poolings = dict[str, Tensor]  # each [batch, width]; the first is the default
Network = Callable[[Any], Poolings]  # takes normalised pixels [batch, 3, size, size], or a list


@dataclass(frozen=True)
class Placement:
    """Where and how a network computes."""

    device: torch.device
    dtype: torch.dtype

    def move(self, tensor: Tensor) -> Tensor:
        return tensor.to(self.device, self.dtype)

    def adopt(self, model: nn.Module) -> None:
        model.eval().requires_grad_(False).to(self.device)
        for name, tensor in [*model.named_parameters(), *model.named_buffers()]:
            if tensor.is_floating_point() and not name.endswith(ROTARY_FREQUENCIES):
                tensor.data = self.move(tensor.data)


def as_tensors(weights: Weights) -> dict[str, Tensor]:
    return {name: torch.from_numpy(values) for name, values in weights.items()}


class TorchTower:
    def __init__(
        self, build: Callable[[Placement], Network], backbone: Backbone, device: str, dtype: str
    ) -> None:
        torch.set_num_threads(min(torch.get_num_threads(), usable_cores()))
        self.to = to = Placement(torch.device(device), getattr(torch, dtype))
        self.network, self.reads = build(to), backbone.reads
        example: Any = (0.0, 0.0) if backbone.reads == "location" else "a fungus"
        self.batch_size = TEXTS_PER_BATCH[to.device.type]
        if backbone.loader == "open_clip":  # its texts are padded to one length anyway
            self.batch_size *= 8
        if backbone.reads == "photo" and backbone.size:
            example = np.zeros((backbone.size, backbone.size, 3), np.uint8)
            self.batch_size = max(1, PHOTOS_PER_BATCH[to.device.type] * 224**2 // backbone.size**2)
            self.mean = 255 * torch.tensor(backbone.mean, device=to.device)
            self.std = 255 * torch.tensor(backbone.std, device=to.device)
        # A first pass shows a wrong setting now, and readies the kernels.
        self.widths = {name: rows.shape[1] for name, rows in self([example]).items()}

    @torch.inference_mode()
    def __call__(self, inputs: Sequence[Any]) -> dict[str, np.ndarray]:
        batch = self._pixels(inputs) if self.reads == "photo" else list(inputs)
        return {name: rows.float().cpu().numpy() for name, rows in self.network(batch).items()}

    def _pixels(self, views: Sequence[Any]) -> Tensor:
        """Bytes travel to the device, a quarter of the size of floats, and are normalised there."""
        shape, pinned = (len(views), *views[0].shape), self.to.device.type == "cuda"
        batch = torch.empty(shape, dtype=torch.uint8, pin_memory=pinned)
        np.stack(views, out=batch.numpy())
        return self.normalised(batch.to(self.to.device, non_blocking=pinned))

    def normalised(self, views: Tensor) -> Tensor:
        pixels = views.float().sub_(self.mean).div_(self.std)
        return pixels.to(self.to.dtype).permute(0, 3, 1, 2)


class TorchViT:
    """Parameters move to the device in the first pass."""

    def __init__(self, vit: ViT, to: Placement) -> None:
        self.vit, self.to = vit, to
        self.constants: dict[int, Tensor] = {}  # by the id of an array, which `vit` keeps alive

    def __call__(self, pixels: Tensor) -> Poolings:
        side = self.vit.patch_side
        patches = pixels.unfold(2, side, side).unfold(3, side, side).permute(0, 2, 3, 4, 5, 1)
        poolings = forward(self.vit, self, patches.reshape(len(pixels), self.vit.grid**2, -1))
        return {name: rows[:, 0] for name, rows in poolings.items()}

    def constant(self, values: np.ndarray) -> Tensor:
        if id(values) not in self.constants:
            self.constants[id(values)] = self.to.move(torch.from_numpy(values))
        return self.constants[id(values)]

    def _parameters(self, layer: Affine) -> tuple[Tensor, Tensor]:
        return self.constant(layer.weight), self.constant(layer.bias)

    def prepend(self, leading: np.ndarray, x: Tensor) -> Tensor:
        return torch.cat([self.constant(leading).expand(len(x), -1, -1), x], dim=1)

    def linear(self, x: Tensor, layer: Affine) -> Tensor:
        return functional.linear(x, *self._parameters(layer))

    def norm(self, x: Tensor, layer: Affine) -> Tensor:
        return functional.layer_norm(x, x.shape[-1:], *self._parameters(layer), self.vit.epsilon)

    def activate(self, x: Tensor) -> Tensor:
        return functional.gelu(x) if self.vit.activation == "gelu" else x * (1.702 * x).sigmoid()

    def attend(self, query: Tensor, key: Tensor, value: Tensor) -> Tensor:
        query, key, value = (
            x.expand(len(key), -1, -1).unflatten(-1, (self.vit.heads, -1)).transpose(1, 2)
            for x in (query, key, value)
        )
        return functional.scaled_dot_product_attention(query, key, value).transpose(1, 2).flatten(2)

    def take(self, x: Tensor, indices: np.ndarray) -> Tensor:
        return x[:, torch.from_numpy(indices)]

    def first(self, x: Tensor) -> Tensor:
        return x[:, :1]

    def mean(self, x: Tensor) -> Tensor:
        return x.mean(1, keepdim=True, dtype=torch.float32)
