"""A library's photo network as an OpenVINO graph. That takes seconds, which a long job repays."""

import sys
import warnings

import numpy as np
import torch
from numpy.linalg import norm
from PIL import Image
from torch import Tensor

from fungiml.backbones.backbone import Backbone
from fungiml.backbones.towers.on_openvino import OpenVinoTower, ov, photos_per_request
from fungiml.backbones.towers.on_torch import TorchTower

USUAL_PATCH_SIDE = 16
LEAST_COSINE = 0.995  # to the network itself


def traced(exact: TorchTower, backbone: Backbone, arithmetic: str) -> OpenVinoTower | None:
    """Of a tower in float32. None if OpenVINO lacks one of its operations, or computes another."""
    side = backbone.size or 0
    photos = photos_per_request((side // USUAL_PATCH_SIDE) ** 2)
    example = torch.zeros((photos, side, side, 3), dtype=torch.uint8)

    def poolings(views: Tensor) -> tuple[Tensor, ...]:
        return tuple(exact.network(exact.normalised(views)).values())

    try:
        with warnings.catch_warnings(action="ignore"), torch.no_grad():
            script = torch.jit.trace(poolings, example, check_trace=False)
            graph = ov.convert_model(script, example_input=example, input=[*example.shape])
        tower = OpenVinoTower(graph, list(exact.widths), arithmetic, bulk=True)
        if _agree(tower, exact, side):
            return tower
        reason = "it gives other vectors there"
    except Exception as error:  # each library has its own
        reason = type(error).__name__
    print(f"{backbone.source} runs on PyTorch, not on OpenVINO ({reason})", file=sys.stderr)
    return None


def _agree(tower: OpenVinoTower, exact: TorchTower, side: int) -> bool:
    """A trace keeps only the branches that its example took, so this asks of another picture."""
    blots = np.random.default_rng(0).integers(256, size=(8, 8, 3), dtype=np.uint8)
    view = np.asarray(Image.fromarray(blots).resize((side, side)))
    pairs = zip(tower([view]).values(), exact([view]).values(), strict=True)
    return all(np.vdot(a, b) >= LEAST_COSINE * norm(a) * norm(b) for a, b in pairs)
