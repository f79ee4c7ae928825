"""Scoring a saved model on any labelled data, which it may partly hold, or not know."""

from collections import defaultdict
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass
from pathlib import Path

import numpy as np
import pandas as pd

from fungiml.backbones.embedder import BULK_FROM
from fungiml.cores import usable_cores
from fungiml.data.checks import sketch_of
from fungiml.data.copies import similar_pairs
from fungiml.data.findings import Findings
from fungiml.data.manifest import observations
from fungiml.data.photos import decode_photo, thumbnail
from fungiml.data.prepare import read_labelled
from fungiml.data.supplied import manifest_vectors
from fungiml.errors import InputError
from fungiml.evaluation.figures import prediction_figures
from fungiml.evaluation.validation import judged
from fungiml.inference.answers import Answer
from fungiml.inference.identifier import Identifier, Scored
from fungiml.package.package import Package
from fungiml.progress import track


@dataclass(frozen=True)
class Evaluation:
    figures: dict[str, dict]  # shaped like reports/metrics.json
    predictions: pd.DataFrame
    unknown_species: list[str]
    findings: Findings


def evaluate_on(package: Package, data: Path, device: str, cache: Path | None) -> Evaluation:
    """`best` counts only new observations of known species; the others have rows of their own."""
    synonyms = package.names.synonyms
    rows, root, findings = read_labelled(data, package.takes_photos, cache, synonyms)
    rows["position"] = rows["label"].map(_positions(package, rows))
    unknown, rows = rows[rows["position"].isna()], rows.dropna(subset="position")

    vectors = {name: manifest_vectors(root, name, rows) for name in package.vector_widths}
    held = rows["observation_id"][_is_held(package, rows, root, vectors)]
    asked = observations(rows, root, vectors)
    identifier = Identifier(package, device, bulk=len(rows) >= BULK_FROM)
    scored = identifier.scored(track(asked, "scoring"), top_k=1)
    labels = rows.drop_duplicates("observation_id")["position"].to_numpy(dtype=int)
    table = judged(package, map(_answered, scored), labels)
    table["already_held"] = table["observation_id"].isin(held)

    new = table[~table["already_held"]]
    groups = {
        "best": new,
        "best_one_find": new[new["examples"] == 1],
        "already_held": table[table["already_held"]],
    }
    figures = {name: prediction_figures(own, 0) for name, own in groups.items() if len(own)}
    lacking = sorted(set(unknown["species"]))
    if lacking:
        count = unknown["observation_id"].nunique()
        figures["unknown_species"] = {"observations": count, "species": len(lacking)}
    return Evaluation(figures, table, lacking, findings)


def _answered(scored: Scored) -> tuple[Answer, np.ndarray]:
    answer, logits = scored
    if logits is None:
        raise InputError(f"observation {answer.observation_id!r}: {answer.error}")
    return answer, logits


def _positions(package: Package, rows: pd.DataFrame) -> dict[str, int]:
    """Of the model's class for each label that it knows. Another table's ids may mean others."""
    synonyms, position = package.names.synonyms, package.model.scorer.taxonomy.position
    namesakes = defaultdict(list)
    for taxon in package.classes:
        namesakes[synonyms.key(taxon.species)].append(taxon.label)
    positions = {}
    for label, species in rows.groupby("label")["species"].first().items():
        if alike := namesakes.get(synonyms.key(species)):
            positions[label] = position[label if label in alike else alike[0]]
        elif respelt := package.class_named(species):
            positions[label] = position[respelt.label]
    return positions


def _is_held(
    package: Package, rows: pd.DataFrame, root: Path, vectors: dict[str, np.ndarray]
) -> np.ndarray:
    """The same file, the same vector, or a copy of a picture that the model has a thumbnail of."""
    support = package.support
    if vectors:
        is_held = np.ones(len(rows), bool)
        for block in (block for block in package.backbones if block.encoder in vectors):
            is_held &= _among(vectors[block.encoder], support.examples.blocks[block])
        return is_held
    is_held = rows["sha256"].isin(support.photos["sha256"]).to_numpy(copy=True)
    if package.takes_photos and (theirs := list(filter(None, support.photos["thumbnail"]))):
        others = np.flatnonzero(~is_held)
        with ThreadPoolExecutor(usable_cores()) as pool:
            pictures = [
                *pool.map(thumbnail, map(root.joinpath, rows["path"].iloc[others])),
                *theirs,
            ]
            sketches = list(pool.map(lambda picture: sketch_of(decode_photo(picture)), pictures))
        for pair in similar_pairs(sketches, lambda row: decode_photo(pictures[row])):
            if min(pair) < len(others) <= max(pair):
                is_held[others[min(pair)]] = True
    return is_held


def _among(vectors: np.ndarray, known: np.ndarray) -> np.ndarray:
    held = {vector.tobytes() for vector in known}
    return np.array([vector.tobytes() in held for vector in vectors], bool)
