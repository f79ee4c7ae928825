"""Two models side by side: their settings, data, species and out-of-sample recall."""

import math
from collections import Counter
from dataclasses import dataclass
from statistics import fmean
from typing import Any

import pandas as pd

from fungiml.package.card import changed_settings
from fungiml.package.package import Package, short_hash

ENOUGH = 30  # observations that both scored, for a paired comparison
CLEAR = 0.01  # a smaller difference is training's own noise, however many observations show it
Z_95 = 1.96
BETTER, WORSE, UNCLEAR = "clearly better", "clearly worse", "no clear difference"
NO_FIGURES = "no figures to compare"


@dataclass(frozen=True)
class Difference:
    a: float
    b: float
    difference: float  # b - a
    low: float  # of its 95% interval
    high: float


@dataclass(frozen=True)
class Comparison:
    """Of model b against model a."""

    verdict: str
    paired: bool  # False: each model's own figures, as they share too few observations
    scored: tuple[int, int]  # observations behind a's figures, and b's
    figures: dict[str, Difference]
    settings: dict[str, tuple[Any, Any]]
    same_data: bool  # that they were trained on, however it was split or named
    observations: dict[str, int]  # added, removed and relabelled
    species_gained: list[str]
    species_lost: list[str]
    species_renamed: dict[str, str]

    @property
    def basis(self) -> str:
        if self.paired:
            return f"on the {self.scored[0]} observations that both scored out of sample"
        return f"each on its own observations ({self.scored[1]} and {self.scored[0]})"


def compare(a: Package, b: Package) -> Comparison:
    photos_a, photos_b = a.labelled_photos, b.labelled_photos
    renamed = _renames(a, b)
    photos_a = photos_a.assign(species=[renamed.get(name, name) for name in photos_a["species"]])
    trained = [set(photos["species"][~photos["enrolled"]]) for photos in (photos_a, photos_b)]
    shared = trained[0] & trained[1]
    rows_a, rows_b, paired = _comparable(_results(a, renamed, shared), _results(b, {}, shared))
    figures = _figures(rows_a, rows_b, paired) if len(rows_a) and len(rows_b) else {}
    truth_a, truth_b = (p.groupby("key")["species"].first() for p in (photos_a, photos_b))
    both = truth_a.index.intersection(truth_b.index)
    return Comparison(
        _verdict(figures),
        paired,
        (len(rows_a), len(rows_b)),
        figures,
        changed_settings(a.card, b.card) | _changed_policy(a, b),
        a.has_same_data(b),
        {
            "added": len(truth_b) - len(both),
            "removed": len(truth_a) - len(both),
            "relabelled": int((truth_a[both] != truth_b[both]).sum()),
        },
        sorted(set(truth_b) - set(truth_a)),
        sorted(set(truth_a) - set(truth_b)),
        renamed,
    )


def _changed_policy(a: Package, b: Package) -> dict[str, tuple[Any, Any]]:
    before, after = (
        {
            "features.site_grid_km": package.privacy.site_grid_km,
            "package.reference_photos": package.privacy.reference_photos,
            "poisonous": list(package.names.poisonous),
            "names.csv": short_hash(package.names.synonyms.model_dump()),
            "shipped poison list": short_hash(package.names.grades, package.names.look_alikes),
        }
        for package in (a, b)
    )
    return {name: (before[name], after[name]) for name in before if before[name] != after[name]}


def _renames(a: Package, b: Package) -> dict[str, str]:
    """a's names that b has under another: by names.csv, or since b holds their photos so."""
    photos = a.labelled_photos
    species_in_b = dict(b.labelled_photos[["sha256", "species"]].to_numpy())
    missing = photos[~photos["species"].isin(b.labelled_photos["species"])]
    by_name, by_photos = {}, {}
    for name, hashes in missing.groupby("species")["sha256"]:
        now = [species_in_b[photo] for photo in hashes if photo in species_in_b]
        if taxon := b.class_named(name):
            by_name[name] = taxon.species
        elif len(set(now)) == 1 and 2 * len(now) >= len(hashes):
            by_photos[name] = now[0]
    # Many species under one new name are a misread layout, not a rename.
    takes_in = Counter(by_photos.values())
    return by_name | {old: new for old, new in by_photos.items() if takes_in[new] == 1}


def _results(package: Package, renamed: dict[str, str], shared: set[str]) -> pd.DataFrame:
    """Out-of-sample ranks among the shared species, so that knowing more of them costs nothing."""
    photos, results = package.labelled_photos, package.out_of_sample.frame
    species = [renamed.get(t.species, t.species) for t in package.classes]
    truths = results["key"].map(dict(zip(photos["key"], photos["species"], strict=True)))
    truths = [renamed.get(name, name) for name in truths]
    share = fmean(species[at] in shared for at in package.trained_classes)
    ranks = []
    for truth, rank, ahead in zip(truths, results["rank"], results["ahead"], strict=True):
        rivals = sum(species[at] in shared and species[at] != truth for at in ahead)
        unnamed = rank - 1 - len(ahead)  # only the first few are stored
        ranks.append(1 + rivals + round(share * unnamed))
    results = results.assign(species=truths, rank=ranks)
    return results[results["species"].isin(shared)].set_index(["key", "species", "source"])


def _comparable(a: pd.DataFrame, b: pd.DataFrame) -> tuple[pd.DataFrame, pd.DataFrame, bool]:
    """The rows to compare, and whether they are pairs. Validation decides where it is enough.

    Folds have thinner supports than validation, so one is never paired with the other.
    """
    pairs = a.index.intersection(b.index)
    for rows in (pairs[pairs.isin(["validation"], "source")], pairs):
        if len(rows) >= ENOUGH or len(rows) == len(a) == len(b) > 0:
            return a.loc[rows], b.loc[rows], True
    own_a, own_b = (rows[rows.index.isin(["validation"], "source")] for rows in (a, b))
    if min(len(own_a), len(own_b)) >= ENOUGH:
        return own_a, own_b, False
    sources = set(a.index.unique("source")) & set(b.index.unique("source"))
    if sources:
        a, b = (rows[rows.index.isin(sources, "source")] for rows in (a, b))
    return a, b, False


def _figures(a: pd.DataFrame, b: pd.DataFrame, paired: bool) -> dict[str, Difference]:
    figures = {}
    for prefix, per_species in (("species_", True), ("", False)):
        for depth in (1, 5):
            hits_a, hits_b = ((rows["rank"] <= depth).astype(float) for rows in (a, b))
            figures[f"{prefix}recall_at_{depth}"] = _difference(hits_a, hits_b, paired, per_species)
    score_a, score_b = ((rows["rank"] <= 1) / 2 + (rows["rank"] <= 5) / 2 for rows in (a, b))
    return figures | {"score": _difference(score_a, score_b, paired, per_species=True)}


def _difference(a: pd.Series, b: pd.Series, paired: bool, per_species: bool) -> Difference:
    (mean_a, variance_a), (mean_b, variance_b) = _mean(a, per_species), _mean(b, per_species)
    variance = _mean(b - a, per_species)[1] if paired else variance_a + variance_b
    gap, margin = mean_b - mean_a, Z_95 * math.sqrt(variance)
    values = (mean_a, mean_b, gap, max(gap - margin, -1), min(gap + margin, 1))
    return Difference(*(round(value, 4) + 0.0 for value in values))  # + 0.0 turns -0.0 into 0.0


def _mean(values: pd.Series, per_species: bool) -> tuple[float, float]:
    """With its variance. One more observation's worth of doubt keeps that from ever being 0."""
    weights = pd.Series(1.0, values.index)
    if per_species:
        weights /= weights.groupby("species").transform("size")
    weights /= weights.sum()
    mean = float(weights @ values)
    return mean, float(weights**2 @ (values - mean) ** 2) + 1 / len(values) ** 2


def _verdict(figures: dict[str, Difference]) -> str:
    if not figures:
        return NO_FIGURES
    score = figures["score"]
    if score.low > 0 and score.difference >= CLEAR:
        return BETTER
    if score.high < 0 and score.difference <= -CLEAR:
        return WORSE
    return UNCLEAR
