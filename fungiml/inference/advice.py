"""From a model's scores to answers that a person can act on, a batch at a time."""

from collections.abc import Sequence

import numpy as np

from fungiml.features.arrays import softmax
from fungiml.inference.answers import Answer, Candidate, Group
from fungiml.inference.checklist import Checklist
from fungiml.inference.poison_warnings import PoisonWarnings
from fungiml.models.model import Model, Scores
from fungiml.taxa.book import NameBook

LIKELY = 0.5
UNCALIBRATED = "this model is not calibrated, so its probabilities and shortlist are only a guide"


class Adviser:
    def __init__(self, model: Model, model_id: str, book: NameBook) -> None:
        self.model_id, self.book = model_id, book
        self.taxonomy = model.scorer.taxonomy
        # Two labels may share a species, and the data may flag only one of them.
        flagged = {taxon.species: taxon for taxon in self.taxonomy.classes if taxon.poisonous}
        self.entries = [book.entry(flagged.get(t.species, t)) for t in self.taxonomy.classes]
        self.species = [entry.name for entry in self.entries]
        self.names = np.array(self.species, object)
        self.known_species = len(set(self.species))
        self.warnings = PoisonWarnings(self.entries)
        self.details = [
            (entry.name, taxon.label, entry.listed, entry.level, entry.common_name)
            for entry, taxon in zip(self.entries, self.taxonomy.classes, strict=True)
        ]

    def checklist(self, names: Sequence[str]) -> Checklist:
        return Checklist.of(self.book.synonyms.covered(names, self.taxonomy.classes), self.species)

    def answers(
        self,
        ids: Sequence[str],
        scored: Scores,
        top_k: int,
        checklist: Checklist | None = None,
        unfamiliar: Sequence[bool] | None = None,
    ) -> list[Answer]:
        scores = scored.logits.astype(np.float32, copy=False)
        probability = feared = softmax(scores)
        offered = len(self.species)
        effects: Sequence[tuple[float | None, list[str]]] = [(None, [])] * len(ids)
        if checklist:
            scores = np.where(checklist.allowed, scores, -np.inf)
            offered, effects = checklist.allowed.sum(), checklist.effects(probability)
            probability = softmax(scores)
            feared = np.maximum(feared, probability)  # it may add a warning, and takes none away
        order = best_first(scores)[:, :offered]
        ranked = np.sort(probability)[:, ::-1][:, :offered]
        lengths = 1 + (ranked[:, :-1].cumsum(1) <= scored.shortlist_mass[:, None]).sum(1)
        chances = ranked[:, :top_k].astype(float).round(6).tolist()
        groups, warnings = self.likely_groups(probability), self.warnings.of(feared)
        novelty = scored.novelty
        novelties = None if novelty is None else novelty.astype(float).round(3).tolist()
        answers = []
        for row, observation_id in enumerate(ids):
            (level, warning), (held, notes) = warnings[row], effects[row]
            answer = Answer(
                observation_id,
                self.model_id,
                candidates=list(map(self.candidate, order[row, :top_k].tolist(), chances[row])),
                shortlist=self.shortlist(order[row, : lengths[row]]),
                likely_group=groups[row],
                novelty=novelties[row] if novelties else None,
                poison_warning=warning,
                notes=[*notes] if novelties else [*notes, UNCALIBRATED],
                poison_level=level,
                unfamiliar=unfamiliar[row] if unfamiliar else None,
                known_species=self.known_species,
                checklist_probability=held,
            )
            answers.append(answer)
        return answers

    def candidate(self, position: int, probability: float) -> Candidate:
        species, label, listed, level, common_name = self.details[position]
        return Candidate(species, label, probability, listed, level, common_name)

    def shortlist(self, classes: np.ndarray) -> list[str]:
        names = self.names[classes].tolist()
        return names if self.known_species == len(self.names) else list(dict.fromkeys(names))

    def likely_groups(self, probability: np.ndarray) -> list[Group | None]:
        found: list[Group | None] = [None] * len(probability)
        for row in np.flatnonzero(probability.max(1) < LIKELY):
            for rank in ("genus", "family"):
                groups = self.taxonomy.groups[rank]
                mass = np.bincount(groups, probability[row])
                if mass[best := mass.argmax()] < LIKELY:
                    continue
                if name := getattr(self.taxonomy.classes[(groups == best).argmax()], rank):
                    found[row] = Group(rank, name, round(float(mass[best]), 6))
                    break
        return found


def best_first(scores: np.ndarray) -> np.ndarray:
    """Each row's columns by falling float32 score, and ties by position.

    A stable argsort takes ten times as long as sorting integers that hold both. The bits of floats
    that are not negative sort as the floats do.
    """
    behind = (scores.max(1, keepdims=True) - scores).view(np.int32)
    keys = behind.astype(np.int64) << 32 | np.arange(scores.shape[1])
    keys.sort(axis=1)
    return keys & 0xFFFFFFFF
