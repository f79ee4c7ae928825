"""Samples to vectors through several backbones, as a stream.

A pool of threads decodes the next batch while the device computes the current one.
"""

from collections import deque
from collections.abc import Iterable, Iterator, Mapping, Sequence
from concurrent.futures import ThreadPoolExecutor
from functools import cache, partial
from pathlib import Path
from typing import Any, NamedTuple, TypeVar

import numpy as np

from fungiml.backbones.backbone import Backbone
from fungiml.backbones.batcher import Batcher
from fungiml.backbones.checkpoints import locate
from fungiml.backbones.devices import choose_device, describe_device
from fungiml.backbones.inputs import context_input, render
from fungiml.backbones.loaded import LoadedBackbone, finite_rows
from fungiml.backbones.weights import saved_checkpoint
from fungiml.cores import usable_cores
from fungiml.data.observation import Sample
from fungiml.data.photos import decode_photo
from fungiml.errors import InputError
from fungiml.streams import batched

Item = TypeVar("Item")
ViewVectors = dict[str, dict[str, np.ndarray]]  # by backbone and pooling: float32 [views, width]

# A JPEG decoded at a reduced scale is coarser than a resized one, unless it keeps this margin.
DECODE_MARGIN = 2
BULK_FROM = 32  # inputs; fewer are done sooner with all cores on each


class Prepared(NamedTuple):
    name: str  # the sample's
    inputs: dict[str, list[Any]]  # by network: views, a text or a location
    vectors: ViewVectors  # the supplied ones, and then the networks'


class Embedder:
    """Thread-safe. `weights` holds a folder per backbone, as `save_weights` wrote it.

    `bulk` says that many photos will come, so their rate counts and not the wait for each.
    """

    def __init__(
        self,
        backbones: Mapping[str, Backbone],
        weights: Path | None = None,
        device: str = "auto",
        bulk: bool = False,
    ) -> None:
        self.device = choose_device(device)
        # Once it has freed a block this large, glibc keeps smaller ones for reuse. Otherwise each
        # layer's activations go back to the system and are paged in again.
        np.empty(31 * 2**20, np.uint8)
        self.supplied = {name: b for name, b in backbones.items() if b.loader == "supplied"}
        threads = _device_threads(self.device)
        self.networks: dict[str, LoadedBackbone] = {}
        for name, backbone in backbones.items():
            if name not in self.supplied:
                checkpoint = saved_checkpoint(weights / name) if weights else locate(backbone)[0]
                load = partial(LoadedBackbone, name, backbone, checkpoint, self.device, bulk)
                self.networks[name] = threads.submit(load).result()
        networks = self.networks.values()
        self._in_flight = 2 if self.device.startswith("cuda") else 1
        self.uses_torch_on_cpu = self.device == "cpu" and any(n.uses_torch for n in networks)
        if bulk and self.device == "cpu" and not self.uses_torch_on_cpu:
            # The next batch's photos take the cores that this one's last photos leave free.
            threads, self._in_flight = ThreadPoolExecutor(2, "embed"), 2
        photo_records = [n.backbone for n in networks if n.backbone.reads == "photo"]
        self._side = max((backbone.size or 0 for backbone in photo_records), default=0)
        self.batch_size = max((n.tower.batch_size for n in networks), default=1)
        self._decoders = ThreadPoolExecutor(min(usable_cores(), 32), "decode")
        self._batcher = Batcher(partial(_compute, self.networks), self.batch_size, threads)

    @property
    def description(self) -> str:
        """The device and precision, such as "cpu (8 threads), bfloat16"."""
        kinds = sorted({network.arithmetic for network in self.networks.values()})
        return f"{describe_device(self.device)}, {' and '.join(kinds) or 'float32'}"

    def embed(self, samples: Iterable[Sample]) -> Iterator[dict[str, np.ndarray] | InputError]:
        """For each sample in order: every backbone's vector, or why the sample has none."""
        poolings = {name: network.pooling for name, network in self.networks.items()}
        for result in self.embed_views(samples):
            if isinstance(result, InputError):
                yield result
            else:
                yield {
                    name: _mean(found[poolings.get(name, "supplied")])
                    for name, found in result.items()
                }

    def embed_views(
        self, samples: Iterable[Sample], views: Sequence[str] | None = None
    ) -> Iterator[ViewVectors | InputError]:
        """Every pooling of every view: the backbones' own views, unless others are named."""
        if not self.networks:  # nothing to decode or compute, so threads would only cost time
            return (_compute({}, [self._prepare(sample, views)])[0] for sample in samples)
        batches = batched(samples, self.batch_size)
        decoding = ([self._decoders.submit(self._prepare, s, views) for s in b] for b in batches)
        decoded = ([future.result() for future in batch] for batch in _ahead(decoding, 1))
        computing = _ahead(map(self._batcher.submit, decoded), self._in_flight)
        return (result for batch in computing for result in batch.result())

    def _prepare(self, sample: Sample, views: Sequence[str] | None) -> Prepared | InputError:
        try:
            vectors = {
                name: _supplied_vector(sample, name, backbone)
                for name, backbone in self.supplied.items()
            }
            if self._side:
                if sample.photo is None:
                    raise InputError(f"{sample.name}: no photo was given, and this model needs one")
                photo = decode_photo(sample.photo, DECODE_MARGIN * self._side, sample.name)
                view_of = cache(partial(render, photo))  # backbones of one size share their views
        except InputError as error:
            return error.with_traceback(None)
        inputs: dict[str, list[Any]] = {}
        for name, network in self.networks.items():
            b = network.backbone
            if b.reads == "photo":
                inputs[name] = [view_of(view, b.size, b.resize) for view in views or b.views]
            else:
                value = context_input(b, sample.context)
                inputs[name] = [] if value is None else [value]
        return Prepared(sample.name, inputs, vectors)


def _compute(
    networks: Mapping[str, LoadedBackbone], batch: list[Prepared | InputError]
) -> list[ViewVectors | InputError]:
    results = [item if isinstance(item, InputError) else item.vectors for item in batch]
    readable = {index: item for index, item in enumerate(batch) if isinstance(item, Prepared)}
    for name, network in networks.items():
        poolings = network([value for item in readable.values() for value in item.inputs[name]])
        finite, end = finite_rows(poolings).tolist(), 0
        for index, item in readable.items():
            start, end = end, end + len(item.inputs[name])
            item.vectors[name] = {
                pooling: rows[start:end] if end > start else np.zeros((1, rows.shape[1]), "f4")
                for pooling, rows in poolings.items()
            }
            if not all(finite[start:end]):
                results[index] = InputError(
                    f"{item.name}: backbones.{name} gives a vector that is not finite, even in "
                    "float32; its weights may be damaged, so fetch them again"
                )
    return results


def _mean(views: np.ndarray) -> np.ndarray:
    return views[0] if len(views) == 1 else views.mean(axis=0)  # `mean` is slow for one row


def _supplied_vector(sample: Sample, name: str, backbone: Backbone) -> dict[str, np.ndarray]:
    width = backbone.width
    if name not in sample.vectors:
        raise InputError(
            f"{sample.name}: this model was trained on supplied vectors and cannot read photos; "
            f"give the vector {name!r}"
        )
    try:
        with np.errstate(over="ignore"):
            vector = np.asarray(sample.vectors[name], dtype=np.float32)
    except (TypeError, ValueError, OverflowError):
        vector = np.array(np.nan)
    if vector.shape != (width or vector.size,) or not np.isfinite(vector).all():
        raise InputError(f"{sample.name}: the vector {name!r} must be {width} finite numbers")
    if backbone.reads == "photo" and not vector.any():  # zeros do stand for a missing text or place
        raise InputError(f"{sample.name}: the vector {name!r} is all zeros; give the photo's own")
    return {"supplied": vector[None]}


def _device_threads(device: str) -> ThreadPoolExecutor:
    """On CUDA, two threads with a stream each: one's transfers overlap the other's compute.

    Elsewhere one, since each thread that uses PyTorch keeps an OpenMP team of its own.
    """
    if not device.startswith("cuda"):
        return ThreadPoolExecutor(1, "embed")
    import torch

    return ThreadPoolExecutor(2, "embed", lambda: torch.cuda.set_stream(torch.cuda.Stream(device)))


def _ahead(items: Iterable[Item], count: int) -> Iterator[Item]:
    """The same items, drawn `count` ahead so that the work they stand for has begun."""
    queue: deque[Item] = deque()
    for item in items:
        queue.append(item)
        if len(queue) > count:
            yield queue.popleft()
    yield from queue
