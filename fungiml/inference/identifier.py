"""The one inference path: observations in, answers out."""

from collections.abc import Callable, Iterable, Iterator, Sequence
from itertools import chain

import numpy as np

from fungiml.cores import usable_cores
from fungiml.data.observation import Observation, Photo, observation_of
from fungiml.errors import InputError
from fungiml.features.reader import EmbeddedObservation, Reader
from fungiml.inference.advice import Adviser
from fungiml.inference.answers import LEFT_OUT, Answer
from fungiml.inference.checklist import Checklist
from fungiml.inference.known_photos import KnownPhotos
from fungiml.inference.references import Reference, references_of
from fungiml.package.package import Package
from fungiml.streams import Item, Result, batched, mapped_ahead

# Observations. A CPU takes seconds to embed the smaller number, and a killed job loses them.
SCORED_TOGETHER, SCORED_TOGETHER_ON_CPU = 256, 32
SCORING_THREADS = 6

Scored = tuple[Answer, np.ndarray | None]  # with every class's logit, unless it is an error


class Identifier:
    """A model, ready to answer. Safe to share between threads.

    `bulk` is for long streams, which one thread then feeds to the device while others score.
    """

    def __init__(self, package: Package, device: str = "auto", bulk: bool = False) -> None:
        self.package, self.id, self.model, self.bulk = package, package.id, package.model, bulk
        self.reader = Reader(package.featurizer, package.backbones, package.weights, device, bulk)
        self.adviser = Adviser(package.model, package.id, package.names)
        self.known_photos = KnownPhotos.of(package.support.examples)
        self.species, self.vector_names = self.adviser.species, list(package.vector_widths)

    def identify(
        self,
        *photos: Photo | str,
        top_k: int = 10,
        checklist: Sequence[str] | None = None,
        **context: object,
    ) -> Answer:
        """One observation. Without a date or a place, EXIF gives them."""
        return self._answer(observation_of(photos, context), top_k, checklist)[0]

    def answer_with_references(
        self, observation: Observation, top_k: int = 10, checklist: Sequence[str] | None = None
    ) -> tuple[Answer, dict[str, list[Reference]]]:
        """Also, by each candidate's label, its photos that look most like the observation."""
        answer, embedded = self._answer(observation, top_k, checklist)
        return answer, references_of(self.package, answer, self.reader.examples([embedded]))

    def answers(
        self,
        observations: Iterable[Observation],
        top_k: int = 10,
        checklist: Sequence[str] | None = None,
    ) -> Iterator[Answer]:
        """An answer for each observation, streamed in order. A bad one costs only its own."""
        return (answer for answer, _ in self.scored(observations, top_k, checklist))

    def scored(
        self,
        observations: Iterable[Observation],
        top_k: int = 10,
        checklist: Sequence[str] | None = None,
    ) -> Iterator[Scored]:
        allowed, embedded = self._checked(top_k, checklist), self.reader.embedded(observations)
        size = SCORED_TOGETHER_ON_CPU if self.reader.embeds_on_cpu else SCORED_TOGETHER

        def score(batch: list[EmbeddedObservation]) -> list[Scored]:
            return list(self._scored(batch, top_k, allowed))

        return chain.from_iterable(self.spread(score, batched(embedded, size)))

    def spread(self, work: Callable[[Item], Result], batches: Iterable[Item]) -> Iterator[Result]:
        """Scoring, on as many threads as it needs to keep up with the embedder."""
        if not self.bulk:
            yield from map(work, batches)
            return
        from threadpoolctl import threadpool_limits

        threads = 1 if self.reader.embeds_on_cpu else min(SCORING_THREADS, usable_cores())
        # BLAS's threads would wait for cores that others hold. But PyTorch may embed with them.
        with threadpool_limits(None if self.reader.embedder.uses_torch_on_cpu else 1, "blas"):
            yield from mapped_ahead(work, batches, threads)

    def _checked(self, top_k: int, checklist: Sequence[str] | None) -> Checklist | None:
        if isinstance(top_k, bool) or not isinstance(top_k, int | np.integer) or top_k < 1:
            raise InputError(f"top_k is {top_k!r}; give a whole number of 1 or more")
        names = [checklist] if isinstance(checklist, str) else checklist
        return None if names is None else self.adviser.checklist(names)

    def _answer(
        self, observation: Observation, top_k: int, checklist: Sequence[str] | None
    ) -> tuple[Answer, EmbeddedObservation]:
        allowed = self._checked(top_k, checklist)
        (embedded,) = self.reader.embedded([observation])
        ((answer, _),) = self._scored([embedded], top_k, allowed)
        if answer.error:
            raise InputError(answer.error)
        return answer, embedded

    def _scored(
        self, batch: Sequence[EmbeddedObservation], top_k: int, checklist: Checklist | None
    ) -> Iterator[Scored]:
        if usable := [embedded for embedded in batch if embedded.samples]:
            ids, queries = [embedded.id for embedded in usable], self.reader.examples(usable)
            scores, schema = self.model.scored(queries), self.package.featurizer.metadata
            unfamiliar = self.known_photos.unfamiliar(queries) if self.known_photos else None
            answers = self.adviser.answers(ids, scores, top_k, checklist, unfamiliar)
            scored = zip(answers, scores.logits, strict=True)
        for embedded in batch:
            if not embedded.samples:
                error, known = "; ".join(embedded.problems), self.adviser.known_species
                yield Answer(embedded.id, self.id, error, known_species=known), None
                continue
            answer, row = next(scored)
            notes = [LEFT_OUT + problem for problem in embedded.problems]
            if schema:
                notes += [note for s in embedded.samples for note in schema.unseen(s.context)]
            answer.notes.extend(dict.fromkeys(notes))
            yield answer, row
