"""Likeness to a class's genus and family, and to its prototype as they correct it."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Self

import numpy as np

from fungiml.features.arrays import group_sum, unit, unit_means
from fungiml.features.examples import Examples
from fungiml.models.evidence.base import Basis, Evidence, Queries, Term, Terms, Weight
from fungiml.taxa.taxonomy import RANKS

# The variance that a species, genus, family and order each add, where one photo's noise is 1.
VARIANCES = (0.15, 0.15, 0.1, 0.1)
CORRECTED = Weight(10, 1.2)


def shrunk(
    means: np.ndarray, noise: np.ndarray, groups: Sequence[np.ndarray], variances: Sequence[float]
) -> np.ndarray:
    """Posterior means on a tree of Gaussians: the noisier a mean, the more its relatives say.

    `groups` holds each mean's group at every rank above it; the root is zero.
    """
    variance, *above = variances
    precision, prior = 1 / (noise + variance), np.zeros_like(means)
    if groups:
        # Ranks need not nest: a genus in two families goes with its first species.
        _, members, parent = np.unique(groups[0], return_index=True, return_inverse=True)
        total = group_sum(precision, parent)
        pooled = group_sum(means * precision, parent) / total
        prior = shrunk(pooled, 1 / total, [group[members] for group in groups[1:]], above)[parent]
    return prior + variance * precision * (means - prior)


@dataclass(frozen=True)
class Relatives(Evidence):
    prototypes: dict[str, np.ndarray]  # by rank: [groups, width]
    corrected: np.ndarray  # [classes, width]
    expected = Weight(0, 0.6)

    @classmethod
    def fit(cls, kind: str, basis: Basis, support: Examples) -> Self:
        groups = basis.taxonomy.groups
        by_rank = {rank: unit_means(basis.prototypes, groups[rank]) for rank in ("genus", "family")}
        # Half of a photo's noise is shared by its whole observation.
        counts = np.stack(
            [basis.observations, np.bincount(support.label, minlength=len(basis.taxonomy))]
        )
        noise = (1 / counts.clip(1e-3)).mean(0, dtype=np.float32)[:, None]
        corrected = shrunk(basis.prototypes, noise, [groups[rank] for rank in RANKS], VARIANCES)
        return cls(kind, by_rank, unit(corrected))

    def score(self, basis: Basis, queries: Queries) -> Terms:
        likeness = {rank: queries.pooled @ rows.T for rank, rows in self.prototypes.items()}
        terms = self.terms(
            {r: rows.take(basis.taxonomy.groups[r], 1) for r, rows in likeness.items()}
        )
        terms.scores[Term(self.kind, "corrected", CORRECTED)] = queries.pooled @ self.corrected.T
        return terms
