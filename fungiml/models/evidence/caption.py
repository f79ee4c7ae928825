"""Likeness of the captions, by rules and TF-IDF or by any text backbone."""

from dataclasses import dataclass
from typing import Self

import numpy as np

from fungiml.features.arrays import (
    unit_means,
)
from fungiml.features.blocks import Block
from fungiml.features.examples import Examples
from fungiml.features.fusion import Fusion, side_fusion
from fungiml.models.evidence.base import Basis, Evidence, Queries, Terms, Weight


@dataclass(frozen=True)
class Caption(Evidence):
    prototypes: np.ndarray
    expected, optional = Weight(0, 8), True

    @classmethod
    def scalings(
        cls, kind: str, train: Examples, main: Fusion, named: list[Block]
    ) -> dict[str, Fusion]:
        return side_fusion(kind, train, main, "caption", "description")

    @classmethod
    def fit(cls, kind: str, basis: Basis, support: Examples) -> Self | None:
        if kind not in basis.fusions:
            return None
        vectors = basis.fusions[kind](support)
        return cls(kind, unit_means(vectors, support.label, len(basis.taxonomy)))

    def score(self, basis: Basis, queries: Queries) -> Terms:
        pooled = basis.fusions[self.kind].pooled(queries.examples)
        return self.terms({"likeness": pooled @ self.prototypes.T}, np.asarray(pooled.any(1)))
