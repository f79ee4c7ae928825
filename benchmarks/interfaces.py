"""Time what users call, beside its yardstick: commands, `fungiml predict` and the server.

    python benchmarks/interfaces.py PROJECT --photos FOLDER

PROJECT has run `dvc repro` with photo backbones. FOLDER holds JPEGs; without it they are generated.
Commands are timed whole, from start to exit.
"""

import argparse
import base64
import itertools
import os
import sys
import tempfile
from concurrent.futures import ThreadPoolExecutor
from functools import partial
from pathlib import Path

import numpy as np
import requests

sys.path.insert(0, str(Path(__file__).resolve().parents[1]))

from benchmarks import peers
from benchmarks.embedding import CLIENTS, draw_photos
from benchmarks.processes import command, large_photo, medians, serving
from fungiml.backbones.devices import pick_device
from fungiml.backbones.embedder import BULK_FROM
from fungiml.backbones.records import resolve
from fungiml.data.observation import Observation, Sample
from fungiml.inference.storage import load_identifier
from fungiml.settings import load_settings
from fungiml.tracking.locate import model_folder

PREDICT_ROUNDS = 5  # single rounds differ by more than the two methods do


def row(work: str, ours: float, yardstick: str, theirs: float, unit: str) -> None:
    cells = (work, f"{ours:.4g} {unit}", yardstick, f"{theirs:.4g} {unit}", f"{ours / theirs:.2f}")
    print("|", " | ".join(cells), "|", flush=True)


def time_commands(photo: Path) -> None:
    for ours, theirs in (
        (["fungiml", "--help"], ["dvc", "--version"]),
        (["dvc", "repro"], ["dvc", "status"]),
        (["fungiml", "identify", photo], [sys.executable, "-c", "import torch"]),
    ):
        times = medians(3, partial(command, *ours), partial(command, *theirs))
        yardstick = theirs[-1] if sys.executable in theirs else " ".join(theirs)
        row(f"`{ours[0]} {ours[1]}`", times[0], f"`{yardstick}`", times[1], "s")


def time_predict(paths: list[Path], count: int, scratch: Path) -> None:
    """The difference between two jobs leaves out the start, as the peer's figure does."""
    sizes, device = (count // 10, count), pick_device(load_settings().device)
    for size in sizes:
        (scratch / str(size)).mkdir()
        for number, path in zip(range(size), itertools.cycle(paths)):
            # Bytes after a JPEG's end make each a new file, so that no answer can be reused.
            (scratch / str(size) / f"{number}.jpg").write_bytes(
                path.read_bytes() + b"%d\xff\xd9" % number
            )
    peer = "openvino" if "openvino" in peers.peers_on(device) else "autocast"
    backbones = [resolve(name, entry) for name, entry in load_settings().backbones.items()]
    embed = peers.PEERS[peer]([peers.Model(backbone, device) for backbone in backbones])
    photos = peers.list_jpegs(scratch / str(count))
    embed(photos[:4])
    peaks = {}

    def predict(size: int) -> None:
        words = ("predict", scratch / str(size), "--out", scratch / "answers.csv")
        _, peaks[size] = command("fungiml", *words)

    jobs = [partial(predict, size) for size in sizes]
    few, many, theirs = medians(PREDICT_ROUNDS, *jobs, partial(embed, photos))
    row(f"`fungiml predict`, {count} photos", many, "a tenth of them", few, "s")
    row("its peak memory", peaks[count], "a tenth of them", peaks[sizes[0]], "MB")
    further = (count - sizes[0]) / (many - few)
    row("its further photos", further, f"{peer}, to vectors", count / theirs, "/s")


def post_photo(url: str, photo: bytes) -> None:
    # Written out, since encoding megabytes of JSON would time the client.
    body = b'{"dataframe_records": [{"image": "%s"}]}' % photo
    reply = requests.post(f"{url}/invocations", body, headers={"Content-Type": "application/json"})
    if error := reply.json()["predictions"][0]["error"]:
        sys.exit(error)


def time_serving(paths: list[Path]) -> None:
    model, large = model_folder("models:/fungiml@champion"), large_photo(paths[0])
    identifier, in_bulk = load_identifier(model), load_identifier(model, bulk=True)
    paths = list(itertools.islice(itertools.cycle(paths), 96))
    photos = [base64.b64encode(path.read_bytes()) for path in paths]

    def forward() -> None:
        for network in identifier.reader.embedder.networks.values():
            pixels = np.zeros((network.backbone.size, network.backbone.size, 3), np.uint8)
            network([pixels])

    def batch() -> None:
        list(in_bulk.answers(Observation(str(path), (Sample(path),)) for path in paths))

    serve = "mlflow models serve -m models:/fungiml@champion --env-manager local -p"
    with serving(*serve.split()) as url, ThreadPoolExecutor(CLIENTS) as clients:
        post = partial(post_photo, url)
        # In runs, not in turns: a process's threads spin for a while after its work.
        works = (forward, partial(post, photos[0]), partial(post, base64.b64encode(large)))
        rounds = [[medians(10, work)[0] for work in works] for _ in range(5)]
        bare, small, big = 1000 * np.median(rounds, axis=0)
        row("serving one photo", small, "the bare forward pass", bare, "ms")
        row(f"12 megapixels, {len(large) / 1e6:.1f} MB", big, "that photo", small, "ms")
        served, batched = medians(3, lambda: list(clients.map(post, photos)), batch)
        row(
            f"serving {CLIENTS} clients", len(paths) / served, "a batch", len(paths) / batched, "/s"
        )


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("project", type=Path)
    parser.add_argument("--photos", type=Path)
    parser.add_argument("--count", type=int, default=1000, help="photos for `fungiml predict`")
    parser.add_argument("--only", choices=("commands", "predict", "serving"))
    arguments = parser.parse_args()
    if arguments.count < 10 * BULK_FROM:  # or the smaller job would run in another way
        parser.error(f"--count must be at least {10 * BULK_FROM}")
    with tempfile.TemporaryDirectory() as name:
        scratch, given = Path(name), arguments.photos
        paths = peers.list_jpegs(given.resolve()) if given else draw_photos(scratch, 64)
        os.chdir(arguments.project)
        print("| Work | fungiml | Beside | | Ratio |\n| --- | --- | --- | --- | --- |")
        for part, work in {
            "commands": partial(time_commands, paths[0]),
            "predict": partial(time_predict, paths, arguments.count, scratch),
            "serving": partial(time_serving, paths),
        }.items():
            if arguments.only in (None, part):
                work()


if __name__ == "__main__":
    main()
