"""Likeness that whitening takes away comes from pose and background, so it counts against."""

from dataclasses import dataclass
from typing import Self

import numpy as np

from fungiml.features.examples import Examples
from fungiml.models.evidence.base import Basis, Evidence, Queries, Terms, Weight


@dataclass(frozen=True)
class Nuisance(Evidence):
    unwhitened: np.ndarray  # the prototypes
    expected = Weight(4.5, 0.8)

    @classmethod
    def fit(cls, kind: str, basis: Basis, support: Examples) -> Self | None:
        main = basis.fusions["main"]
        return cls(kind, main.unwhitened(basis.prototypes)) if main.scaling == "whiten" else None

    def score(self, basis: Basis, queries: Queries) -> Terms:
        raw = basis.fusions["main"].unwhitened(queries.pooled) @ self.unwhitened.T
        return self.terms({"": queries.likeness - raw})
