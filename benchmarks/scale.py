"""Time the commands and the page on a collection, and on one that is ten times its size.

    python -m benchmarks.scale DATA [--times 1 10] [--keep FOLDER]

DATA has train.csv, val.csv and photos/. It grows by copies that are mirrored or have their colours
swapped, under other species' names. `evaluate` gets validation's photos upside down, so that the
model does not hold them. The figures of such models mean nothing.
"""

import argparse
import itertools
import statistics
import sys
import tempfile
import time
from collections.abc import Iterator
from contextlib import chdir
from functools import partial
from pathlib import Path

import numpy as np
import pandas as pd
import requests
from PIL import Image, ImageOps

from benchmarks.processes import command, large_photo, medians, serving
from fungiml.evaluation.audit import audit_labels
from fungiml.features.dataset import load_dataset
from fungiml.pipeline import paths
from fungiml.taxa.genera import epithets

BACKBONE, ADDED, UNKNOWN_SHARE = "dinov2-small", 10, 0.2
LOOKS = list(itertools.product(itertools.permutations(range(3)), (False, True)))


def write_collection(source: Path, folder: Path, times: int) -> None:
    """Beside it lie the new finds, a share of them under names that it lacks."""
    tables = {name: pd.read_csv(source / f"{name}.csv", dtype=str) for name in ("train", "val")}
    species = tables["train"]["species"].unique()
    known = {f"{genus} {epithet}" for genus, own in epithets().items() for epithet in own}
    spare = iter(np.random.default_rng(0).permutation(sorted(known - set(species))))
    grown: dict[Path, list[pd.DataFrame]] = {}
    for copy, (channels, mirrored) in enumerate(LOOKS[:times]):
        names = {name: next(spare) if copy else name for name in species}
        for split, into in (("train", "data"), ("val", "data"), ("val", "new")):
            rows = tables[split]
            (photos := folder / into / "photos").mkdir(parents=True, exist_ok=True)
            for name in rows["filename"]:
                bands = Image.open(source / "photos" / name).convert("RGB").split()
                photo = Image.merge("RGB", [bands[channel] for channel in channels])
                photo = ImageOps.mirror(photo) if mirrored else photo
                photo = ImageOps.flip(photo) if into == "new" else photo
                photo.save(photos / f"{copy}-{name}", "JPEG", quality=90)
            if into == "new":
                names |= {name: next(spare) for name in species[:: round(1 / UNKNOWN_SHARE)]}
            rows = f"{copy}-" + rows[["observationID", "filename"]]
            rows["species"] = tables[split]["species"].map(names)
            grown.setdefault(folder / into / f"{split}.csv", []).append(rows)
    for path, parts in grown.items():
        pd.concat(parts).to_csv(path, index=False)


def time_pipeline(folder: Path) -> Iterator[tuple[str, float]]:
    table = folder / "data" / "train.csv"
    rows = table.read_bytes().splitlines(keepends=True)
    table.write_bytes(b"".join(rows[:-ADDED]))
    command("fungiml", "init", folder / "project", "--data", table.parent, "--backbone", BACKBONE)
    with chdir(folder / "project"):
        yield "The first `dvc repro`", command("dvc", "repro")[0]
        table.write_bytes(b"".join(rows))
        yield f"`dvc repro` after adding {ADDED} photos", command("dvc", "repro")[0]


def time_commands(new: Path) -> Iterator[tuple[str, float]]:
    photo = min((new / "photos").iterdir())
    for words in (["identify", photo], ["models"], ["compare", 1, 2]):
        yield f"`fungiml {words[0]}`", medians(3, partial(command, "fungiml", *words))[0]
    yield "`fungiml evaluate`", command("fungiml", "evaluate", new / "val.csv")[0]
    predict = ("fungiml", "predict", new / "photos", "--out", new / "answers.csv")
    yield "`fungiml predict`, on the same photos", command(*predict)[0]
    dataset = load_dataset(paths.FEATURES)
    yield "The audit", medians(3, partial(audit_labels, dataset, 0))[0]


def time_page(new: Path) -> Iterator[tuple[str, float]]:
    photos = [path.read_bytes() for path in sorted((new / "photos").iterdir())[:20]]
    large, start = large_photo(min((new / "photos").iterdir())), time.perf_counter()
    with serving("fungiml", "app", "--port") as url:

        def upload(*files: bytes) -> float:
            form = [("photos", ("find.jpg", file)) for file in files]
            reply = requests.post(f"{url}/identify", files=form)
            reply.raise_for_status()
            return reply.elapsed.total_seconds()

        upload(photos[0])
        yield "`fungiml app`, from its start to a first answer", time.perf_counter() - start
        yield "The page, one photo", statistics.median(map(upload, photos))
        yield "The page, three of 12 megapixels", medians(5, partial(upload, *[large] * 3))[0]


def measure(source: Path, folder: Path, times: int) -> Iterator[tuple[str, float]]:
    if not folder.exists():
        write_collection(source, folder, times)
        yield from time_pipeline(folder)
    with chdir(folder / "project"):
        yield from time_commands(folder / "new")
        yield from time_page(folder / "new")


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("data", type=Path)
    sizes = range(1, len(LOOKS) + 1)
    parser.add_argument("--times", type=int, nargs="+", choices=sizes, default=[1, 10])
    parser.add_argument("--keep", type=Path, help="build the projects here, or use those it has")
    arguments = parser.parse_args()
    seconds: dict[str, dict[str, float]] = {}
    with tempfile.TemporaryDirectory() as scratch:
        for times in arguments.times:
            folder = (arguments.keep or Path(scratch)).resolve() / str(times)
            for work, taken in measure(arguments.data.resolve(), folder, times):
                print(f"{times} times: {work}: {taken:.3g} s", file=sys.stderr)
                seconds.setdefault(f"{times} times the size, s", {})[work] = taken
    print(pd.DataFrame(seconds).to_markdown(floatfmt=".3g"))


if __name__ == "__main__":
    main()
