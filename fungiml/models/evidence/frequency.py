"""How often a class has been observed, which foretells how often it will be asked."""

from typing import Self

import numpy as np

from fungiml.features.examples import Examples
from fungiml.models.evidence.base import Basis, Evidence, Queries, Term, Terms, Weight

# The first few observations say the most. By Bayes' rule on the counts, which is the bound of 1,
# a species observed 200 times would bury every rare one.
LOGARITHM = Term("frequency", "", Weight(0.35, 0.03, high=1))
SEVERAL = Term("frequency", "several", Weight(1.2, 0.1, high=2))


def frequency_terms(observations: np.ndarray) -> dict[Term, np.ndarray]:
    counts = observations.clip(1).astype(np.float32)
    return {LOGARITHM: np.log(counts), SEVERAL: 1 - 1 / counts}


def expected_queries(observations: np.ndarray) -> np.ndarray:
    """How often each class will be asked, against one that was observed once."""
    terms = frequency_terms(observations).items()
    return np.exp(sum(term.expected.usual * values for term, values in terms))


class Frequency(Evidence):
    @classmethod
    def fit(cls, kind: str, basis: Basis, support: Examples) -> Self:
        return cls(kind)

    def score(self, basis: Basis, queries: Queries) -> Terms:
        return Terms(frequency_terms(basis.observations), {})
