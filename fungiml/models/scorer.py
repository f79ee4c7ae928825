"""Every source of evidence about an observation, as terms for the reranker to weigh."""

from collections.abc import Collection, Mapping, Sequence
from dataclasses import dataclass, field, replace
from functools import reduce

import numpy as np

from fungiml.features.arrays import (
    empty,
    group_mean,
    log_softmax,
    unit,
    unit_means,
)
from fungiml.features.blocks import ECOLOGY, Block
from fungiml.features.examples import Examples
from fungiml.features.fusion import FusedExamples, Fusion, choose_blocks
from fungiml.models.evidence import KINDS
from fungiml.models.evidence.base import Basis, Evidence, Queries, Term, Terms, Weight
from fungiml.models.frozen import FrozenNetwork, classify, embed
from fungiml.models.prototypes import nearest_example, rank_votes
from fungiml.recipe import Recipe
from fungiml.taxa.taxonomy import Taxonomy

MEMBERS = {
    "closed_form": Term("closed_form", "", Weight(2, 1.5)),
    "trained": Term("trained", "", Weight(5, 1.5, low=0.01)),
}
VOTES = Term("votes", "", Weight(0.4, 0.5, low=0.01, high=5))
MORE_PHOTOS = Term("more photos", "", Weight(5, 1.5))  # several deserve more confidence than one


@dataclass(frozen=True)
class Index:
    """The support set, summed up."""

    observations: np.ndarray = field(default_factory=empty)  # [classes]: how many each has
    prototypes: dict[str, np.ndarray] = field(default_factory=dict)  # by member: [classes, width]
    examples: dict[str, np.ndarray] = field(default_factory=dict)  # for `readout: nearest`
    labels: np.ndarray = field(default_factory=empty)  # of those examples


@dataclass(frozen=True)
class Scorer:
    recipe: Recipe  # as it was asked for
    taxonomy: Taxonomy
    fusions: dict[str, Fusion]  # `main` feeds both members; the others are the evidence's own
    names: Mapping[str, np.ndarray]  # by backbone: the classes' names as vectors [classes, width]
    networks: Sequence[FrozenNetwork] = ()
    epochs: Mapping[str, int] = field(default_factory=dict)  # by stage, as early stopping chose
    index: Index = field(default_factory=Index)
    evidence: Sequence[Evidence] = ()

    @classmethod
    def fit(
        cls, train: Examples, taxonomy: Taxonomy, names: Mapping[str, np.ndarray], recipe: Recipe
    ) -> "Scorer":
        """Fit the scaling alone; add networks and a support set with `indexed`."""
        main = Fusion.fit(train, choose_blocks(train.blocks, recipe.fusion), recipe.fusion)
        names = names if "name" in recipe.rerank.evidence else {}
        named = [b for b in main.blocks if b.modality == "photo" and b.encoder in names]
        fusions = {"main": main}
        for kind in recipe.rerank.evidence:
            fusions |= KINDS[kind].scalings(kind, train, main, named)
        return cls(recipe, taxonomy, fusions, {b.encoder: names[b.encoder] for b in named})

    def blocks_used(self, available: Collection[Block]) -> list[Block]:
        return list(dict.fromkeys([*self.fusions["main"].blocks, *self.side_blocks(available)]))

    def side_blocks(self, available: Collection[Block]) -> list[Block]:
        """Those that are read apart from the main fusion."""
        fused = [block for key, f in self.fusions.items() if key != "main" for block in f.blocks]
        ecology = (Block(ECOLOGY, kind) for kind in self.recipe.rerank.evidence)
        return fused + [block for block in ecology if block in available]

    def fuse(self, examples: Examples) -> FusedExamples:
        side = examples.keeping(self.side_blocks(examples.blocks))
        return FusedExamples(side, self.fusions["main"](examples))

    @property
    def basis(self) -> Basis:
        prototypes = self.index.prototypes["closed_form"]
        return Basis(self.taxonomy, self.fusions, self.names, prototypes, self.index.observations)

    def indexed(self, support: FusedExamples) -> "Scorer":
        """The scorer with `support` as its examples."""
        classes, examples = len(self.taxonomy), support.examples
        vectors = {"closed_form": support.fused}
        if self.networks:
            vectors["trained"] = embed(self.networks, support.fused)
        index = Index(
            np.bincount(examples.observation_label, minlength=classes),
            {member: unit_means(rows, examples.label, classes) for member, rows in vectors.items()},
        )
        if self.recipe.rerank.readout == "nearest":
            by_member = {member: unit(rows) for member, rows in vectors.items()}
            index = replace(index, examples=by_member, labels=examples.label)
        basis = replace(self, index=index).basis
        fitted = (KINDS[kind].fit(kind, basis, examples) for kind in self.recipe.rerank.evidence)
        return replace(self, index=index, evidence=list(filter(None, fitted)))

    def member_scores(self, member: str, queries: Queries) -> np.ndarray:
        """One member's scores: [observations, classes]."""
        settings, fused, observation = (
            self.recipe.rerank,
            queries.fused,
            queries.examples.observation,
        )
        if settings.method == "learned":
            is_shared = member == "closed_form" and settings.readout != "nearest"
            return queries.likeness if is_shared else self.likeness(member, fused, observation)
        scores = self.likeness(member, fused, np.arange(len(fused)))
        # The small second part breaks ties, and orders the classes that got no vote.
        return rank_votes(scores, observation) + 1e-3 * group_mean(np.tanh(scores), observation)

    def likeness(self, member: str, fused: np.ndarray, observation: np.ndarray) -> np.ndarray:
        readout, index = self.recipe.rerank.readout, self.index
        if member == "trained" and readout == "classifier":
            return group_mean(log_softmax(classify(self.networks, fused)), observation)
        vectors = embed(self.networks, fused) if member == "trained" else fused
        pooled = unit_means(vectors, observation)
        if readout == "nearest":
            return nearest_example(pooled, index.examples[member], index.labels, len(self.taxonomy))
        return pooled @ index.prototypes[member].T

    def terms(self, fused: FusedExamples) -> Terms:
        settings, basis = self.recipe.rerank, self.basis
        queries = Queries(fused.examples, fused.fused, basis.prototypes)
        scores = {MEMBERS[name]: self.member_scores(name, queries) for name in settings.members}
        combined = reduce(np.add, scores.values()) / len(scores)
        if settings.method == "votes":
            scores = {VOTES: combined}
        photos = np.bincount(queries.examples.observation).astype(np.float32)
        scores[MORE_PHOTOS] = combined * (1 - 1 / photos)[:, None]
        given: dict[str, np.ndarray] = {}
        for evidence in self.evidence:
            own = evidence.score(basis, queries)
            scores |= {t: np.broadcast_to(rows, combined.shape) for t, rows in own.scores.items()}
            given |= own.given
        return Terms(dict(sorted(scores.items())), dict(sorted(given.items())))
