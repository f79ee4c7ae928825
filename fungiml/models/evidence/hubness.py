"""A penalty for a prototype in a crowd, which matches too easily."""

from dataclasses import dataclass
from typing import Self

import numpy as np

from fungiml.features.examples import Examples
from fungiml.models.evidence.base import Basis, Evidence, Queries, Terms, Weight

NEIGHBOURS = 10


def crowding(prototypes: np.ndarray) -> np.ndarray:
    """Each prototype's mean likeness to its nearest others."""
    count = min(NEIGHBOURS + 1, len(prototypes))
    parts = np.split(prototypes, range(1024, len(prototypes), 1024))
    nearest = [np.partition(rows @ prototypes.T, -count)[:, -count:] for rows in parts]
    return np.sort(np.vstack(nearest))[:, :-1].mean(1)


@dataclass(frozen=True)
class Hubness(Evidence):
    crowding: np.ndarray
    expected = Weight(4, 0.8)

    @classmethod
    def fit(cls, kind: str, basis: Basis, support: Examples) -> Self:
        return cls(kind, crowding(basis.prototypes))

    def score(self, basis: Basis, queries: Queries) -> Terms:
        return self.terms({"": -self.crowding})
