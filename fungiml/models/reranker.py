"""A weighted sum of terms, as log-probabilities."""

from collections import defaultdict
from collections.abc import Iterator, Mapping
from itertools import compress
from typing import Any

import numpy as np
from pydantic import BaseModel

from fungiml.models.evidence.base import Terms


def weighted_sum(terms: Terms, weights: Mapping[str, float | np.ndarray]) -> np.ndarray:
    """A weight is one number, or a column with each observation's."""
    sums: dict[bool, Any] = defaultdict(int)  # by memory layout, since adding across two is slow
    for term, values in terms.scores.items():
        if np.any(weight := weights.get(str(term), 0)):
            sums[values.flags.fnc] += weight * values
    logits = np.zeros(terms.shape, np.float32)
    for part in sums.values():
        logits += part
    return logits


class Reranker(BaseModel):
    """One set of weights for each mix of optional evidence that a request may hold.

    So a request without a caption is scored exactly as by a model that never had captions.
    """

    kinds: list[str] = []
    weights: dict[str, dict[str, float]]  # kinds joined by + -> term -> weight

    @classmethod
    def untrained(cls, terms: Terms) -> "Reranker":
        return cls(weights={"": {str(term): term.expected.usual for term in terms.scores}})

    def mixes(self, terms: Terms) -> Iterator[tuple[str, np.ndarray | slice]]:
        """Each mix among the observations, with the rows that hold it."""
        kinds = [kind for kind in self.kinds if kind in terms.given]
        given = np.array([terms.given[kind] for kind in kinds]).T
        distinct = np.unique(given, axis=0) if kinds else [()]
        for held in distinct:
            rows = (given == held).all(1) if len(distinct) > 1 else slice(None)
            yield "+".join(compress(kinds, held)), rows

    def logits(self, terms: Terms) -> np.ndarray:
        columns = {str(term): np.zeros((terms.shape[0], 1), np.float32) for term in terms.scores}
        for mix, rows in self.mixes(terms):
            for name, column in columns.items():
                column[rows] = self.weights[mix].get(name, 0)
        return weighted_sum(terms, columns)
