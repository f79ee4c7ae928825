"""Time embedding, from JPEG files to vectors, beside the peers, and check it against the CPU.

    python benchmarks/embedding.py
    python benchmarks/embedding.py --photos FOLDER --backbone dinov2-base+siglip+bioclip

It fails if a vector differs from its library's own in float32 on the CPU. On CUDA it also times
Ray, if that is installed, and runs the GPU tests. It runs from a checkout, with fungiml not
installed; docs/backbones.md lists what it needs.
"""

import argparse
import itertools
import json
import os
import re
import statistics
import subprocess
import sys
import tempfile
import time
from collections.abc import Callable, Sequence
from concurrent.futures import ThreadPoolExecutor
from functools import cache, partial
from importlib.util import find_spec
from pathlib import Path
from typing import Any
from unittest.mock import patch

CHECKOUT = Path(__file__).resolve().parents[1]
sys.path.insert(0, str(CHECKOUT))

import numpy as np  # noqa: E402
import torch  # noqa: E402
from PIL import Image  # noqa: E402

from benchmarks import peers  # noqa: E402
from fungiml.backbones.backbone import Backbone  # noqa: E402
from fungiml.backbones.checkpoints import pin  # noqa: E402
from fungiml.backbones.devices import describe_device, pick_device, reduced_dtype  # noqa: E402
from fungiml.backbones.embedder import Embedder  # noqa: E402
from fungiml.backbones.loaded import LoadedBackbone  # noqa: E402
from fungiml.data.observation import Sample  # noqa: E402
from fungiml.errors import InputError, one_line_errors  # noqa: E402
from fungiml.features.distributed import Cluster, map_on_ray  # noqa: E402

FAST_PATCH_SHARE = 0.7
CLIENTS = 8
CHECKED_PHOTOS, LEAST_COSINE = 8, 0.998  # of the default precision, to float32 on the CPU
SLOW_ON_A_GPU = {
    "paper-loop": 256,
    "fungiml, one at a time": 256,
    f"fungiml, {CLIENTS} clients": 1024,
}
YARDSTICKS = ("paper-loop", "autocast", "openvino")
DINOV2_SHAPES = {"dinov2-small": (384, 12), "dinov2-base": (768, 12), "dinov2-large": (1024, 24)}
TIMM_SHAPES = {"siglip": "vit_base_patch16_siglip_224", "bioclip": "vit_base_patch16_clip_224"}


def random_backbone(name: str, folder: Path) -> Backbone:
    """The architecture with random weights, which compute at the same speed."""
    torch.manual_seed(0)
    if name in DINOV2_SHAPES:
        from transformers import Dinov2Config, Dinov2Model

        width, depth = DINOV2_SHAPES[name]
        config = Dinov2Config(
            hidden_size=width, num_hidden_layers=depth, num_attention_heads=width // 64
        )
        Dinov2Model(config).save_pretrained(folder)
    elif name in TIMM_SHAPES:
        import timm

        model = timm.create_model(TIMM_SHAPES[name], num_classes=0)
        timm.models.save_for_hf(model, folder, safe_serialization=True)
    else:
        known = ", ".join([*DINOV2_SHAPES, *TIMM_SHAPES])
        raise InputError(f"{name} has no weights here; random ones can be made for {known}")
    return pin(Backbone(source=str(folder)))


def find_backbone(name: str, random: bool, scratch: Path) -> tuple[str, Backbone]:
    """The name to report, and the record."""
    if not random:
        try:
            return name, pin(peers.find_backbone(name))
        except InputError as error:
            print(error, file=sys.stderr)
    return f"{name} (random weights)", random_backbone(name, scratch / name)


def draw_photos(folder: Path, count: int) -> list[Path]:
    """640 x 480 JPEGs with detail at several scales, about as costly to decode as real ones."""
    random = np.random.default_rng(0)
    for index in range(count):
        noises = (random.integers(256, size=(3 * n, 4 * n, 3), dtype=np.uint8) for n in (2, 12, 80))
        layers = [Image.fromarray(noise).resize((640, 480)) for noise in noises]
        photo = Image.blend(Image.blend(layers[0], layers[1], 0.4), layers[2], 0.2)
        photo.save(folder / f"{index}.jpg", quality=90)
    return peers.list_jpegs(folder)


def fast_setting(source: str) -> dict[str, Any]:
    """Of the known backbones, only DINOv2 bears the loss of its outer patches."""
    return {"precision": "int8", "patch_share": FAST_PATCH_SHARE if "dinov2" in source else 1}


def ours(embedder: Embedder, paths: Sequence[Path], clients: int = 0) -> list[np.ndarray]:
    """As one stream, or with `clients` threads that each send one photo at a time."""
    if clients:
        with ThreadPoolExecutor(clients) as pool:
            rows = list(pool.map(lambda path: next(embedder.embed([Sample(path)])), paths))
    else:
        rows = list(embedder.embed(map(Sample, paths)))
    for row in rows:
        if isinstance(row, InputError):
            raise row
    return [np.stack([row[name] for row in rows]) for name in embedder.networks]


def feed_alone(embedder: Embedder, paths: Sequence[Path]) -> list[np.ndarray]:
    """Decoding, resizing and batching, with networks that do nothing."""

    def idle(network: LoadedBackbone, views: Sequence[np.ndarray]) -> dict[str, np.ndarray]:
        return {
            key: np.ones((len(views), width), "f4") for key, width in network.tower.widths.items()
        }

    with patch.object(LoadedBackbone, "__call__", idle):
        ours(embedder, paths)
    return []


def methods(
    backbones: dict[str, Backbone], device: torch.device, wanted: str
) -> dict[str, peers.Method]:
    """Those whose name matches `wanted`."""
    # The embed stage records the pooling; with it, DINOv2 skips the tokens that nothing reads.
    pooled = Embedder(backbones, device=str(device)).networks
    backbones = {name: b.changed(pooling=pooled[name].pooling) for name, b in backbones.items()}

    @cache
    def embedder(
        change: Callable[[Backbone], Backbone] = Backbone.changed, bulk: bool = True
    ) -> Embedder:
        return Embedder({name: change(b) for name, b in backbones.items()}, None, str(device), bulk)

    def changed(change: Callable[[Backbone], Backbone]) -> peers.Method:
        return partial(ours, embedder(change))

    models = [peers.Model(backbone, device) for backbone in backbones.values()]
    makers = {name: partial(peers.PEERS[name], models) for name in peers.peers_on(device)} | {
        "fungiml": lambda: partial(ours, embedder()),
        "fungiml, one at a time": lambda: partial(ours, embedder(bulk=False), clients=1),
        f"fungiml, {CLIENTS} clients": lambda: partial(ours, embedder(bulk=False), clients=CLIENTS),
        "fungiml, float32": partial(changed, lambda b: b.changed(precision="float32")),
        "fungiml, int8": partial(changed, lambda b: b.changed(precision="int8")),
        "fungiml, fast": partial(changed, lambda b: b.changed(**fast_setting(b.source))),
        "fungiml's feed alone": lambda: partial(feed_alone, embedder()),
    }
    return {name: make() for name, make in makers.items() if re.search(wanted, name)}


def rate_on_ray(backbones: dict[str, Backbone], paths: list[Path], device: str) -> float:
    """Photos a second once the workers have loaded the models, from the first task's end."""

    def load() -> Callable:
        embedder = Embedder(backbones, None, device, bulk=True)
        return lambda photos: [(time.time(), row) for row in embedder.embed(map(Sample, photos))]

    ends = sorted(end for _, (end, _) in map_on_ray(load, paths, Cluster(), device))
    return (len(ends) - len(ends) // 4) / (ends[-1] - ends[len(ends) // 4 - 1])


def measure(
    timed: dict[str, peers.Method],
    paths: list[Path],
    exact: list[np.ndarray],
    rounds: int,
    clock: Callable[[], float],
) -> dict[str, dict[str, float]]:
    """Methods take turns, so that a drift in the machine's speed reaches all of them alike."""
    vectors = {name: method(paths[:CHECKED_PHOTOS]) for name, method in timed.items()}
    rates: dict[str, list[float]] = {name: [] for name in timed}
    for _, name in itertools.product(range(rounds), timed):
        photos, start = paths[: SLOW_ON_A_GPU.get(name)], clock()
        timed[name](photos)
        rates[name].append(len(photos) / (clock() - start))
    yardsticks = [peer for peer in YARDSTICKS if peer in timed]
    return {
        name: {
            "Photos/s": statistics.median(own),
            **{f"x {peer}": float(np.median(np.divide(own, rates[peer]))) for peer in yardsticks},
            **({"Lowest cosine": lowest_cosine(vectors[name], exact)} if vectors[name] else {}),
        }
        for name, own in rates.items()
    }


def lowest_cosine(found: list[np.ndarray], exact: list[np.ndarray]) -> float:
    pairs = zip(map(torch.tensor, found), map(torch.tensor, exact), strict=True)
    return min(torch.cosine_similarity(a, b).min().item() for a, b in pairs)


def print_table(title: str, figures: dict[str, dict[str, float]]) -> None:
    columns = list(next(iter(figures.values())))
    print(f"\n| {title} | {' | '.join(columns)} |\n{'| --- ' * (len(columns) + 1)}|")
    for name, row in figures.items():
        digits = {"Photos/s": 1, "Lowest cosine": 4}
        cells = (f"{row[key]:.{digits.get(key, 2)}f}" if key in row else "" for key in columns)
        print(f"| {name} | {' | '.join(cells)} |", flush=True)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("--backbone", action="append", help="a table each; A+B runs both at once")
    parser.add_argument("--photos", type=Path, help="a folder of JPEGs; else they are generated")
    parser.add_argument("--random", action="store_true", help="random weights, with no download")
    parser.add_argument("--device", default="auto")
    parser.add_argument("--count", type=int, help="photos in a turn: 32 on a CPU, else 8192")
    parser.add_argument("--methods", default="", help="only those whose name matches this regex")
    parser.add_argument("--cpu-time", action="store_true", help="for a busy machine")
    parser.add_argument("--ray", action="store_true", help="also on a local Ray, as on CUDA")
    parser.add_argument("--rounds", type=int, default=3)
    parser.add_argument("--json", type=Path, help="also write the figures here")
    arguments = parser.parse_args()
    device = pick_device(arguments.device)
    on_cpu, on_cuda = device.type == "cpu", device.type == "cuda"
    groups = ["dinov2-small", "dinov2-base" if on_cpu else "dinov2-base+siglip+bioclip"]
    clock = (lambda: sum(os.times()[:4])) if arguments.cpu_time else time.perf_counter
    count = arguments.count or (32 if on_cpu else 8192)
    print(f"{describe_device(device)}, {reduced_dtype(device)}")

    results = {}
    with tempfile.TemporaryDirectory() as folder:
        scratch = Path(folder)
        paths = peers.list_jpegs(arguments.photos) if arguments.photos else draw_photos(scratch, 64)
        if not paths:
            raise InputError(f"{arguments.photos} holds no JPEGs; name another folder")
        paths = list(itertools.islice(itertools.cycle(paths), count))
        for group in arguments.backbone or groups:
            backbones = dict(find_backbone(n, arguments.random, scratch) for n in group.split("+"))
            on_the_cpu = [peers.Model(b, torch.device("cpu")) for b in backbones.values()]
            exact = peers.PEERS["paper-loop"](on_the_cpu)(paths[:CHECKED_PHOTOS])
            timed = methods(backbones, device, f"^fungiml$|{arguments.methods}")
            figures = results[" + ".join(backbones)] = measure(
                timed, paths, exact, arguments.rounds, clock
            )
            if arguments.ray or (on_cuda and find_spec("ray")):
                rate = rate_on_ray(backbones, paths * 4, device.type)
                figures["fungiml on Ray"] = {"Photos/s": rate}
            print_table(" + ".join(backbones), figures)
    if arguments.json:
        arguments.json.write_text(json.dumps(results, indent=1) + "\n")
    for title, figures in results.items():
        if not figures["fungiml"]["Lowest cosine"] >= LEAST_COSINE:
            sys.exit(f"error: the vectors of {title} differ from those of float32 on the CPU")
    if on_cuda:
        tests = ["--noconftest", "-m", "gpu", "tests/backbones/test_devices.py"]
        sys.exit(subprocess.run([sys.executable, "-m", "pytest", *tests], cwd=CHECKOUT).returncode)


if __name__ == "__main__":
    with one_line_errors():
        main()
