"""What a kind of evidence is: fitted to the support set, it gives terms for the reranker."""

from abc import ABC, abstractmethod
from collections.abc import Mapping
from dataclasses import dataclass
from functools import cached_property
from typing import ClassVar, NamedTuple, Self

import numpy as np

from fungiml.features.blocks import Block
from fungiml.features.examples import Examples
from fungiml.features.fusion import FusedExamples, Fusion
from fungiml.taxa.taxonomy import Taxonomy


class Weight(NamedTuple):
    """What is expected of a term's weight before any data is seen."""

    usual: float
    spread: float  # how far data may easily move it
    low: float = 0.0
    high: float = 100.0


class Term(NamedTuple):
    kind: str
    part: str
    expected: Weight

    def __str__(self) -> str:
        return f"{self.kind}/{self.part}" if self.part else self.kind


class Terms(NamedTuple):
    scores: dict[Term, np.ndarray]  # [observations, classes], or a row that holds for them all
    given: dict[str, np.ndarray]  # optional kind of evidence -> [observations] that have it

    @property
    def shape(self) -> tuple[int, ...]:
        return next(iter(self.scores.values())).shape

    def take(self, rows: np.ndarray | slice) -> "Terms":
        scores = {term: values[rows] for term, values in self.scores.items()}
        return Terms(scores, {kind: has[rows] for kind, has in self.given.items()})


class Basis(NamedTuple):
    """What every kind of evidence may draw on."""

    taxonomy: Taxonomy
    fusions: Mapping[str, Fusion]  # `main`, and those that `scalings` asked for
    names: Mapping[str, np.ndarray]  # by backbone: the classes' names as vectors [classes, width]
    prototypes: np.ndarray  # the closed form's [classes, width]
    observations: np.ndarray  # [classes]: how many stand behind each


@dataclass(frozen=True)
class Queries(FusedExamples):
    prototypes: np.ndarray  # the closed form's

    @cached_property
    def likeness(self) -> np.ndarray:
        """[observations, classes]"""
        return self.pooled @ self.prototypes.T


@dataclass(frozen=True)
class Evidence(ABC):
    """A subclass's fields are its fitted state: arrays, or dicts of them. They are saved as is."""

    kind: str
    expected: ClassVar[Weight]
    optional: ClassVar[bool] = False  # whether an observation may lack it

    @classmethod
    def scalings(
        cls, kind: str, train: Examples, main: Fusion, named: list[Block]
    ) -> dict[str, Fusion]:
        """Fusions of its own, fitted on train alone. `named` blocks have species names."""
        return {}

    @classmethod
    @abstractmethod
    def fit(cls, kind: str, basis: Basis, support: Examples) -> Self | None:
        """None where the support set has nothing for it."""

    @abstractmethod
    def score(self, basis: Basis, queries: Queries) -> Terms: ...

    def terms(self, parts: Mapping[str, np.ndarray], given: np.ndarray | None = None) -> Terms:
        scores = {Term(self.kind, part, self.expected): rows for part, rows in parts.items()}
        return Terms(scores, {} if given is None else {self.kind: given})
