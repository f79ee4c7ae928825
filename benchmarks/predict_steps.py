"""The rate of each serial step of `fungiml predict`, with no network to wait for.

    python -m benchmarks.predict_steps [--classes 2427] [--width 384] [--photos 5000]

The model is trained on made-up vectors and metadata, under real names. Each observation is one
photo of 50 KB with a date, a habitat and a place, all of which the reranker uses. Hashing and
scoring run on their pools, as in a job. Each rate is the median of several rounds.
"""

import argparse
import sys
import tempfile
import time
from collections import deque
from collections.abc import Callable
from functools import partial
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd
from PIL import Image

from benchmarks.processes import medians
from fungiml.data.photos import photo_shot
from fungiml.data.prepare import prepare
from fungiml.data.queries import read_queries
from fungiml.features.dataset import build_dataset
from fungiml.features.extraction import embed_manifest
from fungiml.garbage import lazy_garbage_collection
from fungiml.inference.batch import keyed, predict_file
from fungiml.inference.identifier import SCORED_TOGETHER
from fungiml.inference.long_table import WRITERS
from fungiml.inference.parts import Parts
from fungiml.inference.storage import load_identifier
from fungiml.installed import TEMPLATE
from fungiml.package.building import package_of
from fungiml.settings import load_settings
from fungiml.streams import batched
from fungiml.taxa.genera import epithets, genera
from fungiml.training.methods import train_recipe

ROUNDS = 5
DRAW = np.random.default_rng(0)


def write_collection(folder: Path, classes: int, width: int, photos: int) -> None:
    """Every tenth class has three observations in train, and the others one."""
    agarics = [genus for genus in epithets() if "Agaricales" in genera().get(genus, ())]
    known = [f"{genus} {epithet}" for genus in agarics for epithet in epithets()[genus]]
    names = DRAW.choice(known, classes, replace=False)
    train = np.repeat(np.arange(classes), np.where(np.arange(classes) % 10, 1, 3))
    labels = np.concatenate([train, DRAW.integers(classes, size=photos)])

    def of_species(spread: float) -> np.ndarray:
        """From 0 to 1. Evidence that tells nothing would be dropped, and cost no time."""
        return (DRAW.random(classes)[labels] + DRAW.normal(0, spread, len(labels))) % 1

    table = pd.DataFrame(
        {
            "filename": [f"{number}.jpg" for number in range(len(labels))],
            "species": names[labels],
            "date": np.datetime64("2024-01-01") + (365 * of_species(0.15)).astype(int),
            "habitat": np.array(["wood", "meadow", "bog"])[(3 * of_species(0.15)).astype(int)],
            "latitude": (55 + 2 * of_species(0.15)).round(3),
            "longitude": (8 + 4 * of_species(0.15)).round(3),
        }
    )
    table[: len(train)].to_csv(folder / "train.csv", index=False)
    table[len(train) :].drop(columns="species").to_csv(folder / "finds.csv", index=False)
    vectors = 2 + DRAW.normal(size=(classes, width))[labels]
    vectors += DRAW.normal(size=vectors.shape) * width**0.25 * 0.55
    (folder / "embeddings").mkdir()
    stored = table[["filename"]].assign(embedding=list(vectors.astype(np.float32)))
    stored.to_parquet(folder / "embeddings" / "made-up.parquet")


def write_photos(folder: Path) -> None:
    (folder / "photos").mkdir()
    Image.effect_noise((400, 300), 40).save(photo := folder / "photo.jpg")
    for name in pd.read_csv(folder / "finds.csv")["filename"]:
        (folder / "photos" / name).hardlink_to(photo)


def save_model(folder: Path) -> None:
    settings = load_settings(TEMPLATE / "params.yaml")
    photos, _ = prepare(folder, False, 0.1, 0, None)
    vectors, _ = embed_manifest("made-up", {"loader": "supplied"}, photos, folder)
    dataset = build_dataset(photos, {"made-up": vectors}, settings.features)
    recipe = settings.chosen.changed({"pretrain.epochs": 1, "episodic.epochs": 1})
    package_of(train_recipe(dataset, recipe, settings), dataset).save(folder / "model")


def time_steps(folder: Path, photos: int) -> None:
    def step(name: str, work: Callable[[], Any]) -> Any:
        result, start = work(), time.process_time()
        (seconds,) = medians(ROUNDS, work)
        cpu_seconds = (time.process_time() - start) / ROUNDS
        print(f"| {name} | {photos / seconds:,.0f} | {photos / cpu_seconds:,.0f} |", flush=True)
        return result

    identifier, table = load_identifier(folder / "model", "cpu", True), folder / "finds.csv"
    reader, model, adviser = identifier.reader, identifier.model, identifier.adviser
    if not model.reranker or len(model.reranker.kinds) < 3:
        sys.exit("error: the reranker dropped some metadata, so scoring would be too quick")
    print("| Step | Photos/s | Per second of CPU time |\n| --- | --- | --- |")
    finds = step("Read the table", lambda: read_queries(table, False, identifier.vector_names))
    keys = step("Hash (on a pool)", lambda: [key for key, _ in keyed(finds, "")])
    step(
        "Read EXIF, without a date or place",
        lambda: [photo_shot(f.samples[0].photo) for f in finds],
    )
    embedded = step("Feed the embedder", lambda: list(reader.embedded(finds)))
    batches = list(batched(embedded, SCORED_TOGETHER))
    queries = step("Build blocks", lambda: list(map(reader.examples, batches)))
    step("Find unfamiliar photos", lambda: list(map(identifier.known_photos.unfamiliar, queries)))
    scores = step("Score (on a pool)", lambda: list(identifier.spread(model.scored, queries)))
    ids = [[find.id for find in batch] for batch in batches]
    advise = partial(adviser.answers, top_k=10)
    step("Advise", lambda: deque(map(advise, ids, scores), maxlen=1))  # a job keeps no answers
    answers = [answer for batch in map(advise, ids, scores) for answer in batch]
    parts = Parts(folder / "parts")
    step("Save for resuming", lambda: parts.keep(zip(keys, answers, strict=True)))
    stored = step("Read back", lambda: list(parts.answers(keys)))
    step("Write CSV", lambda: WRITERS[".csv"](stored, folder / "out.csv"))
    step("Write Parquet", lambda: WRITERS[".parquet"](stored, folder / "out.parquet"))
    step("All of them, in one job", lambda: predict_file(folder / "model", table, folder / "o.csv"))
    print(
        f"\nA shortlist has {np.mean([len(a.shortlist) for a in answers]):.0f} species on average."
    )


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("--classes", type=int, default=2427)
    parser.add_argument("--width", type=int, default=384, help="of all backbones together")
    parser.add_argument("--photos", type=int, default=5000)
    arguments = parser.parse_args()
    with tempfile.TemporaryDirectory() as scratch:
        folder = Path(scratch)
        write_collection(folder, arguments.classes, arguments.width, arguments.photos)
        save_model(folder)
        write_photos(folder)
        with lazy_garbage_collection():  # as in the command
            time_steps(folder, arguments.photos)


if __name__ == "__main__":
    main()
