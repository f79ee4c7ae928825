"""Likeness of the photos to a species' name, by a backbone's text tower."""

from dataclasses import dataclass, replace
from typing import Self

import numpy as np

from fungiml.features.arrays import unit, unit_means
from fungiml.features.blocks import Block
from fungiml.features.examples import Examples
from fungiml.features.fusion import Fusion
from fungiml.models.evidence.base import Basis, Evidence, Queries, Term, Terms, Weight
from fungiml.recipe import FusionSettings

SCALING = FusionSettings(scaling="whiten", shrinkage=40.0)
USUAL_AGREEMENT = 0.16  # SigLIP's, between a scientific name and its own photos
EXPECTED = {"": Weight(0, 1.5), " trusted": Weight(16, 2), " shown": Weight(9, 1.2)}


@dataclass(frozen=True)
class Name(Evidence):
    """A name counts as far as names agree with their own examples, so codes count for nothing.

    Where an example already shows what its name says, the two are not counted twice.
    """

    prototypes: dict[str, np.ndarray]  # by backbone: [classes, width]
    agreement: dict[str, np.ndarray]  # by backbone: each name's likeness to its class's examples

    @classmethod
    def scalings(
        cls, kind: str, train: Examples, main: Fusion, named: list[Block]
    ) -> dict[str, Fusion]:
        as_one = replace(train, label=train.label * 0)  # so the photos' whole spread is whitened
        return {f"{kind}/{block.encoder}": Fusion.fit(as_one, [block], SCALING) for block in named}

    @classmethod
    def fit(cls, kind: str, basis: Basis, support: Examples) -> Self | None:
        prototypes, agreement = {}, {}
        for backbone, names in basis.names.items():
            fusion = basis.fusions[f"{kind}/{backbone}"]
            prototypes[backbone] = unit((unit(names) - unit(names).mean(0)) @ fusion.whitening)
            examples = unit_means(fusion(support), support.label, len(names))
            agreement[backbone] = np.vecdot(prototypes[backbone], examples)
        return cls(kind, prototypes, agreement) if prototypes else None

    def score(self, basis: Basis, queries: Queries) -> Terms:
        scores = {}
        for backbone, names in self.prototypes.items():
            likeness = basis.fusions[f"{self.kind}/{backbone}"].pooled(queries.examples) @ names.T
            own = self.agreement[backbone]
            overall = max(0.0, float(own.sum() / max(1, int(np.count_nonzero(own)))))
            say = overall / USUAL_AGREEMENT
            parts = (likeness, likeness * (say + own - overall), -say * own)
            for (part, expected), values in zip(EXPECTED.items(), parts, strict=True):
                scores[Term(self.kind, backbone + part, expected)] = values
        return Terms(scores, {})
