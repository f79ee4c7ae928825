"""Nearness to the sites of a species and of its genus, as a log likelihood ratio."""

from dataclasses import dataclass, replace
from typing import Self

import numpy as np

from fungiml.features.arrays import (
    group_sum,
    unit_means,
)
from fungiml.features.blocks import ECOLOGY, Block
from fungiml.features.examples import Examples
from fungiml.features.fusion import Fusion, side_fusion
from fungiml.models.evidence.base import Basis, Evidence, Queries, Term, Terms, Weight

SCALES_KM = (0.1, 1, 10, 100)
STRENGTHS = {"species": 2, "genus": 8}  # of the overall ratio's say, counted in observations
EARTH_RADIUS_KM = 6371.0
LIKENESS = Weight(0, 8)


def on_globe(degrees: np.ndarray) -> np.ndarray:
    latitude, longitude = np.deg2rad(degrees, dtype=np.float64).T
    ring = np.cos(latitude)
    axes = [ring * np.cos(longitude), ring * np.sin(longitude), np.sin(latitude)]
    return EARTH_RADIUS_KM * np.stack(axes, axis=1)


def log_ratio(near: np.ndarray, sites: np.ndarray, rank: str) -> np.ndarray:
    """[groups, queries]: how near a group's sites are, where the average site counts 1."""
    ratio = near + STRENGTHS[rank]
    ratio /= sites + STRENGTHS[rank]
    return np.log(ratio, out=ratio)


@dataclass(frozen=True)
class Place(Evidence):
    sites: np.ndarray
    labels: np.ndarray
    prototypes: np.ndarray | None = None  # of a location backbone's vectors
    expected, optional = Weight(0, 0.7, high=2), True

    @classmethod
    def scalings(
        cls, kind: str, train: Examples, main: Fusion, named: list[Block]
    ) -> dict[str, Fusion]:
        return side_fusion(kind, train, main, "location")

    @classmethod
    def fit(cls, kind: str, basis: Basis, support: Examples) -> Self | None:
        degrees, known = support.first_known(Block(ECOLOGY, kind))
        if not known.any():
            return None
        place = cls(kind, on_globe(degrees[known]), support.observation_label[known])
        if fusion := basis.fusions.get(kind):
            prototypes = unit_means(fusion(support), support.label, len(basis.taxonomy))
            return replace(place, prototypes=prototypes)
        return place

    def score(self, basis: Basis, queries: Queries) -> Terms:
        degrees, given = queries.examples.first_known(Block(ECOLOGY, self.kind))
        if not given.any():
            return Terms({}, {})
        closeness = self.sites @ on_globe(np.nan_to_num(degrees)).T
        squared_km = (2 * (EARTH_RADIUS_KM**2 - closeness)).astype(np.float32)
        squared_km[:, ~given] = np.inf
        classes, genus = len(basis.taxonomy), basis.taxonomy.groups["genus"]
        sites = np.bincount(self.labels, minlength=classes).astype(np.float32)[:, None]
        sites_of_genus, parts = group_sum(sites, genus), {}
        for scale in SCALES_KM:
            # With the floor, a place far from every site favours no class.
            nearness = (scale**2 / (scale**2 + squared_km)) ** 2 + 1 / len(self.sites)
            nearness /= nearness.mean(0)
            near = group_sum(nearness, self.labels, classes)
            of_genus = log_ratio(group_sum(near, genus), sites_of_genus, "genus")
            parts[f"species {scale} km"] = log_ratio(near, sites, "species").T
            parts[f"genus {scale} km"] = of_genus[genus].T
        terms = self.terms(parts, given)
        if self.prototypes is not None:
            pooled = basis.fusions[self.kind].pooled(queries.examples)
            terms.scores[Term(self.kind, "likeness", LIKENESS)] = pooled @ self.prototypes.T
        return terms
