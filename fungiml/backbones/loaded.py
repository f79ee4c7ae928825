"""One backbone, loaded on a device: inputs in, every pooling out."""

from collections.abc import Sequence
from functools import cached_property, partial
from pathlib import Path
from typing import Any, Protocol

import numpy as np

from fungiml.backbones.backbone import Backbone
from fungiml.backbones.checkpoints import choose_pooling, complete
from fungiml.backbones.devices import cpu_has_int8, has_openvino, reduced_type
from fungiml.backbones.towers.vit_layouts import read_vit
from fungiml.errors import InputError


class Tower(Protocol):
    widths: dict[str, int]  # of each pooling; the first is the default
    batch_size: int

    def __call__(self, inputs: Sequence[Any], /) -> dict[str, np.ndarray]: ...


def choose_arithmetic(backbone: Backbone, checkpoint: Path, device: str) -> str:
    """What the backbone's `precision` comes to on this device."""
    if backbone.precision == "float32" or backbone.reads == "location":
        return "float32"
    quantise = backbone.precision == "int8" and device == "cpu" and cpu_has_int8()
    return "int8" if quantise and read_vit(backbone, checkpoint) else reduced_type(device)


class LoadedBackbone:
    def __init__(
        self, name: str, backbone: Backbone, checkpoint: Path, device: str, bulk: bool = False
    ) -> None:
        self.checkpoint, self.device, self.bulk = checkpoint, device, bulk
        try:
            self.backbone = complete(backbone, checkpoint)
            self.arithmetic = choose_arithmetic(self.backbone, checkpoint, device)
            self.tower = self._load(self.arithmetic)
        except Exception as error:  # each library has its own
            reason = f"{type(error).__name__}: {' '.join(str(error).split())[:300]}"
            raise InputError(
                f"backbones.{name}: {backbone.source} could not be loaded ({reason}); "
                "check its `source`, `reads`, `loader` and `size`"
            ) from error
        self.pooling = choose_pooling(name, backbone, list(self.tower.widths))

    def __call__(self, inputs: Sequence[Any]) -> dict[str, np.ndarray]:
        """Each pooling as float32 [inputs, width]. What overflows is redone in float32."""
        poolings = _in_batches(self.tower, inputs)
        overflowed = np.flatnonzero(~finite_rows(poolings)).tolist()
        if overflowed and self.arithmetic != "float32":
            redone = _in_batches(self._exact_tower, [inputs[row] for row in overflowed])
            for name, rows in redone.items():
                poolings[name][overflowed] = rows
        return poolings

    @cached_property
    def _exact_tower(self) -> Tower:
        return self._load("float32")

    def _load(self, arithmetic: str) -> Tower:
        backbone, checkpoint = self.backbone, self.checkpoint
        vit = read_vit(backbone, checkpoint)
        if backbone.patch_share < 1 and not vit:
            raise ValueError("only a plain vision transformer can skip patches; drop `patch_share`")
        on_x86 = self.device == "cpu" and has_openvino()
        self.uses_torch = not (vit and on_x86)
        if vit and on_x86:
            from fungiml.backbones.towers.on_openvino import vit_tower

            return vit_tower(vit, backbone, arithmetic, self.bulk)
        from fungiml.backbones.towers.on_torch import TorchTower, TorchViT

        build = partial(TorchViT, vit) if vit else partial(_library(backbone), backbone, checkpoint)
        if on_x86 and self.bulk and backbone.reads == "photo":
            from fungiml.backbones.towers.traced import traced

            if tower := traced(TorchTower(build, backbone, "cpu", "float32"), backbone, arithmetic):
                self.uses_torch = False
                return tower
        return TorchTower(build, backbone, self.device, arithmetic)


def finite_rows(poolings: dict[str, np.ndarray]) -> np.ndarray:
    return np.all([np.isfinite(rows).all(axis=1) for rows in poolings.values()], axis=0)


def _in_batches(tower: Tower, inputs: Sequence[Any]) -> dict[str, np.ndarray]:
    parts, done = [], 0
    while done < len(inputs):
        batch = inputs[done : done + tower.batch_size]
        try:
            parts.append(tower(batch))
            done += len(batch)
        except RuntimeError as error:  # MPS has no class of its own for this
            if len(batch) == 1 or "out of memory" not in str(error):
                raise
            tower.batch_size = len(batch) // 2
    return {
        name: np.concatenate([np.zeros((0, width), np.float32), *(part[name] for part in parts)])
        for name, width in tower.widths.items()
    }


def _library(backbone: Backbone) -> Any:
    """The function that builds this network. Each library takes seconds to import."""
    photo = backbone.reads == "photo"
    if backbone.loader == "geoclip":
        from fungiml.backbones.towers import geoclip

        return geoclip.location_network
    if backbone.loader == "timm":
        from fungiml.backbones.towers import from_timm

        return from_timm.photo_network
    if backbone.loader == "open_clip":
        from fungiml.backbones.towers import from_open_clip

        return from_open_clip.photo_network if photo else from_open_clip.text_network
    from fungiml.backbones.towers import from_transformers

    return from_transformers.photo_network if photo else from_transformers.text_network
