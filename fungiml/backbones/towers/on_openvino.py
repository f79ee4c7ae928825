"""OpenVINO graphs on x86 CPUs, and that of a vision transformer. Nothing here imports PyTorch."""

from collections.abc import Sequence
from concurrent.futures import ThreadPoolExecutor
from typing import Any

import numpy as np

from fungiml.backbones.backbone import Backbone
from fungiml.backbones.devices import cpu_type, load_openvino
from fungiml.backbones.towers.vit import Affine, Tokens, ViT, forward
from fungiml.cores import usable_cores

ov = load_openvino()
op = ov.opset13

MAX_STREAMS = 16  # each reads all the weights for every photo, so more would wait for memory
TOKENS_PER_REQUEST = 1050  # in bulk: enough to pay for reading the weights, and within the caches
GELU_FLOOR = 0.17  # no GELU's output is further below zero
TYPES = {"float32": "f32", "bfloat16": "bf16"}


class OpenVinoTower:
    """In `bulk` each core takes its own few photos, and none waits for another.

    Otherwise all cores work on one photo.
    """

    def __init__(self, model: Any, poolings: Sequence[str], arithmetic: str, bulk: bool) -> None:
        self._photos = model.input().shape[0]
        self.widths = {
            name: output.shape[-1] for name, output in zip(poolings, model.outputs, strict=True)
        }
        streams = min(usable_cores(), MAX_STREAMS) if bulk else 1
        self.batch_size = max(4, self._photos * streams)
        settings = {
            "INFERENCE_PRECISION_HINT": TYPES[cpu_type() if arithmetic == "int8" else arithmetic],
            "INFERENCE_NUM_THREADS": usable_cores(),
            "NUM_STREAMS": streams,
            "ENABLE_HYPER_THREADING": bulk,
            "ENABLE_CPU_PINNING": False,  # a pinned thread cannot leave a core that is busy
        }
        # Meanwhile the caller loads its other backbones, and decodes.
        compiler = ThreadPoolExecutor(1, "compile")
        self._compiled = compiler.submit(ov.Core().compile_model, model, "CPU", settings)
        compiler.shutdown(wait=False)

    def __call__(self, views: Sequence[np.ndarray]) -> dict[str, np.ndarray]:
        pixels = np.stack([*views, *[views[0]] * (-len(views) % self._photos)])  # shapes are fixed
        requests = []
        for part in np.split(pixels, len(pixels) // self._photos):
            requests.append(self._compiled.result().create_infer_request())
            requests[-1].start_async(part)
        for request in requests:
            request.wait()
        outputs = zip(*(request.output_tensors for request in requests), strict=True)
        return {
            name: np.vstack([part.data for part in parts]).reshape(len(pixels), -1)[: len(views)]
            for name, parts in zip(self.widths, outputs, strict=True)
        }


def photos_per_request(tokens: int) -> int:
    return min(4, max(1, TOKENS_PER_REQUEST // max(1, tokens)))


def vit_tower(vit: ViT, backbone: Backbone, arithmetic: str, bulk: bool) -> OpenVinoTower:
    photos = photos_per_request(vit.grid**2) if bulk else 1
    graph = _graph(vit, backbone, arithmetic == "int8", photos)
    return OpenVinoTower(graph, vit.poolings, arithmetic, bulk)


def _graph(vit: ViT, backbone: Backbone, int8: bool, batch: int) -> Any:
    ops, grid, side = _Operations(vit, int8), vit.grid, vit.patch_side
    view = op.parameter([batch, backbone.size, backbone.size, 3], np.uint8)
    covered = op.slice(view, [0, 0], [grid * side] * 2, [1, 1], [1, 2])
    patches = op.transpose(op.reshape(covered, [-1, side, grid, side * 3], False), [0, 2, 1, 3])
    patches = op.convert(op.reshape(patches, [batch, grid**2, -1], False), "f32")
    mean, std = (255 * np.tile(np.array(v, "f4"), side**2) for v in (backbone.mean, backbone.std))
    poolings = forward(vit, ops, (patches - ops.constant(mean)) / ops.constant(std)).values()
    # OpenVINO keeps in float32 whatever reaches an output without passing through a product. That
    # would be the whole residual stream, whose conversions cost a twentieth of the time.
    outputs = [op.matmul(x, np.eye(x.shape[-1], dtype="f4"), False, True) for x in poolings]
    return ov.Model(outputs, [view])


class _Operations:
    def __init__(self, vit: ViT, int8: bool) -> None:
        self.vit, self.int8 = vit, int8
        self.quantised: dict[str, tuple[Tokens, Tokens]] = {}  # query, key and value share one

    def constant(self, values: np.ndarray) -> Tokens:
        return op.constant(np.array(values, order="C", ndmin=3))

    def prepend(self, leading: np.ndarray, x: Tokens) -> Tokens:
        return op.concat([self.constant(leading.repeat(x.shape[0], 0)), x], 1)

    def linear(self, x: Tokens, layer: Affine) -> Tokens:
        if self.int8 and x.shape[1] > 1 and layer is not self.vit.patches:
            y = self._int8_product(x, layer.weight)
        else:
            weight = op.constant(np.ascontiguousarray(layer.weight), shared_memory=True)
            y = op.matmul(x, weight, False, True)
        return y + self.constant(layer.bias)

    def _int8_product(self, x: Tokens, weight: np.ndarray) -> Tokens:
        """Each row of the weights has its own scale, and so has each token.

        A few of DINOv2's tokens are far larger than the rest: one scale would ruin the others.
        """
        if x.name not in self.quantised:
            self.quantised[x.name] = _quantise(x)
        tokens, peaks = self.quantised[x.name]
        scales = np.abs(weight).max(1, keepdims=True).clip(1e-12) / 127
        steps = op.constant(np.rint(weight / scales).astype(np.int8))
        rounded = op.convert(steps, "f32") * op.constant(scales)
        return op.matmul(tokens, rounded, False, True) * peaks

    def norm(self, x: Tokens, layer: Affine) -> Tokens:
        normed = op.mvn(x, [-1], True, self.vit.epsilon, "inside_sqrt")
        return normed * self.constant(layer.weight) + self.constant(layer.bias)

    def activate(self, x: Tokens) -> Tokens:
        exact = self.vit.activation == "gelu"
        return op.gelu(x, "erf") if exact else op.swish(x, np.float32(1.702))

    def attend(self, query: Tokens, key: Tokens, value: Tokens) -> Tokens:
        query = op.broadcast(query, [key.shape[0], query.shape[1], query.shape[2]])  # a probe
        scale = np.float32((self.vit.heads / query.shape[2]) ** 0.5)
        query, key, value = (
            op.transpose(op.reshape(x, [0, 0, self.vit.heads, -1], True), [0, 2, 1, 3])
            for x in (op.multiply(query, scale), key, value)
        )
        # OpenVINO's own attention transposes the keys in a pass of their own, which is slower.
        attention = op.softmax(op.matmul(query, key, False, True), -1)
        mixed = op.transpose(op.matmul(attention, value, False, False), [0, 2, 1, 3])
        return op.reshape(mixed, [0, 0, -1], True)

    def take(self, x: Tokens, indices: np.ndarray) -> Tokens:
        return op.gather(x, indices, 1)

    def first(self, x: Tokens) -> Tokens:
        return op.slice(x, [0], [1], [1], [1])

    def mean(self, x: Tokens) -> Tokens:
        return op.reduce_mean(x, [1], True)


def _quantise(x: Tokens) -> tuple[Tokens, Tokens]:
    """Each token as bytes, in shares of its peak; and the peaks."""
    if x.get_type_name() in ("Gelu", "Swish"):  # nearly all steps can go to positive values
        low = np.float32(-32 / 223)
        peaks = op.maximum(op.reduce_max(x, [-1], True), np.float32(GELU_FLOOR / -low))
    else:
        low = np.float32(-128 / 127)
        peaks = op.maximum(op.reduce_max(op.abs(x), [-1], True), np.float32(1e-6))
    high = np.float32(1)
    return op.fake_quantize(x * op.divide(high, peaks), low, high, low, high, 256), peaks
