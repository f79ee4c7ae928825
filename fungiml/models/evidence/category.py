"""How much likelier a habitat, substrate or season is for each class, as a log ratio."""

import math
from dataclasses import dataclass
from typing import Self

import numpy as np

from fungiml.features.arrays import (
    group_sum,
    softmax,
)
from fungiml.features.blocks import ECOLOGY, Block
from fungiml.features.examples import Examples
from fungiml.models.evidence.base import Basis, Evidence, Queries, Terms, Weight
from fungiml.taxa.taxonomy import RANKS, Taxonomy

SEASON_BINS = 24
SEASON_SPREAD = 25 / 366
STRENGTHS = 2.0 ** np.arange(-1, 8)  # of a parent group's say, counted in observations


@dataclass(frozen=True)
class Category(Evidence):
    ratios: dict[str, np.ndarray]  # by part: [bins, classes]; an unknown value scores 0
    expected, optional = Weight(0, 0.7, high=2), True

    @staticmethod
    def bins(values: np.ndarray) -> np.ndarray:
        return values.astype(int)

    @staticmethod
    def memberships(values: np.ndarray) -> np.ndarray:
        """[observations, bins], each row summing to 1."""
        return np.eye(int(values.max()) + 1)[values.astype(int)]

    @classmethod
    def fit(cls, kind: str, basis: Basis, support: Examples) -> Self | None:
        column, known = support.first_known(Block(ECOLOGY, kind))
        if not known.any():
            return None
        values, label = column[known, 0], support.observation_label[known]
        members = cls.memberships(values)
        own = backed_off(members, cls.bins(values), label, basis.taxonomy)
        return cls(kind, {"": own, "akin": akin(members, label, len(basis.taxonomy))})

    def score(self, basis: Basis, queries: Queries) -> Terms:
        column, given = queries.examples.first_known(Block(ECOLOGY, self.kind))
        bins = self.bins(np.nan_to_num(column[:, 0]))
        given &= bins < len(self.ratios[""])
        parts = {part: ratios.take(bins, 0, mode="clip") for part, ratios in self.ratios.items()}
        for rows in parts.values():
            rows[~given] = 0
        return self.terms(parts, given)


class Season(Category):
    """A date spreads over the weeks around it."""

    @staticmethod
    def bins(values: np.ndarray) -> np.ndarray:
        return (values * SEASON_BINS).astype(int)

    @staticmethod
    def memberships(values: np.ndarray) -> np.ndarray:
        turn, centres = 2 * math.pi, (np.arange(SEASON_BINS) + 0.5) / SEASON_BINS
        closeness = np.cos(turn * (values[:, None] - centres))
        return softmax(closeness / (turn * SEASON_SPREAD) ** 2)


def overall_shares(members: np.ndarray) -> np.ndarray:
    return (members.sum(0) + 1 / members.shape[1]) / (len(members) + 1)


def log_ratios(estimate: np.ndarray, members: np.ndarray) -> np.ndarray:
    """[classes, bins] shares against the overall ones, as [bins, classes]; 0 for an empty bin."""
    ratios = np.log(estimate / overall_shares(members))
    return np.ascontiguousarray((ratios * (members.sum(0) > 0)).T, np.float32)


def backed_off(
    members: np.ndarray, seen: np.ndarray, label: np.ndarray, taxonomy: Taxonomy
) -> np.ndarray:
    """log P(bin | class) / P(bin), as [bins, classes]; each rank shrinks toward the one above.

    The shrinkage at each rank is the one that best predicts each observation from the others.
    """
    overall = overall_shares(members)
    estimate, left_out = overall, overall[seen]
    own = members[np.arange(len(seen)), seen]
    for group in [*(taxonomy.groups[rank] for rank in RANKS[::-1]), np.arange(len(taxonomy))]:
        counts = group_sum(members, group[label], int(group.max()) + 1)[group]
        totals = counts.sum(1, keepdims=True)
        others, other_total = (counts[label, seen] - own).clip(0), totals[label, 0] - 1
        tried = (others + STRENGTHS[:, None] * left_out) / (other_total + STRENGTHS[:, None])
        # The slope settles a tie, as when every class was observed once, for a cautious strength.
        best = (np.log(tried).sum(1) - 0.1 * (np.log2(STRENGTHS) - 2) ** 2).argmax()
        estimate = (counts + STRENGTHS[best] * estimate) / (totals + STRENGTHS[best])
        left_out = tried[best]
    return log_ratios(estimate, members)


def akin(members: np.ndarray, label: np.ndarray, classes: int) -> np.ndarray:
    """The same ratio, from how any species' observations in one bin foretell those in another.

    So one observation on bark speaks for dead wood too.
    """
    overall = overall_shares(members)
    counts = group_sum(members, label, classes)
    totals = counts.sum(1, keepdims=True)
    share = 1 / (totals - 1).clip(1)  # so each counts once, however many it pairs with
    pairs = (counts * share).T @ counts - (members * share[label]).T @ members
    following = (pairs + 5 * overall) / (pairs.sum(1, keepdims=True) + 5)
    estimate = (counts @ following + 0.1 * overall) / (totals + 0.1)
    return log_ratios(estimate, members)
