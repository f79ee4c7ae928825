"""Score a table or a folder into files, here or on Ray, and resume when interrupted."""

import shutil
from collections import deque
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from contextlib import contextmanager
from dataclasses import dataclass, fields
from functools import partial
from itertools import chain
from pathlib import Path
from typing import Any

from filelock import FileLock, Timeout
from pydantic import TypeAdapter

from fungiml.backbones.embedder import BULK_FROM
from fungiml.data.manifest import text_hash
from fungiml.data.observation import Observation
from fungiml.data.queries import read_queries
from fungiml.errors import InputError
from fungiml.features.distributed import Cluster, map_on_ray
from fungiml.inference.answers import Answer, Candidate
from fungiml.inference.identifier import Identifier
from fungiml.inference.long_table import WRITERS
from fungiml.inference.parts import Parts, content_key
from fungiml.inference.storage import load_identifier
from fungiml.package.package import Package
from fungiml.progress import track
from fungiml.streams import batched, mapped_ahead
from fungiml.version import __version__

HASHING_THREADS, HASHED_TOGETHER = 4, 32

Answerer = Callable[[Iterable[Observation]], Iterator[Answer]]
Keyed = tuple[str, Observation]


@dataclass
class Summary:
    model: str
    observations: int
    resumed: int = 0  # answered by an earlier, interrupted run
    errors: int = 0
    first_error: str | None = None


@dataclass(frozen=True)
class Finished:
    """A job's answers, read from disk in the input's order as often as they are asked for."""

    identifier: Identifier
    observations: list[Observation]
    json_answers: Callable[[], Iterator[dict[str, Any]]]
    scratch: Path  # removed with the job

    def answered(self) -> Iterator[tuple[Observation, Answer]]:
        answers = map(TypeAdapter(Answer).validate_python, self.json_answers())
        return zip(self.observations, answers, strict=True)


Writer = Callable[[Finished, Path], None]


def predict_file(model: Path, source: Path, out: Path, **options: Any) -> Summary:
    """Write to `out` the model folder's answers for `source`. The options are `run_job`'s."""
    check_output(out, [source], *WRITERS)
    return run_job(model, source, {out: write_long_table}, **options)


def run_job(
    model: Path,
    source: Path,
    outputs: Mapping[Path, Writer],
    *,
    top_k: int = 10,
    checklist: Sequence[str] | None = None,
    by_folder: bool = False,
    by_time: bool = False,
    device: str = "auto",
    ray: Cluster | None = None,
) -> Summary:
    package = Package.load(Path(model))
    # Ray's workers have their own working folder.
    observations = read_queries(source.absolute(), by_folder, list(package.vector_widths), by_time)
    bulk = not ray and sum(len(each.samples) for each in observations) >= BULK_FROM
    identifier = Identifier(package, "cpu" if ray else device, bulk)
    answer = partial(identifier.answers, top_k=top_k, checklist=checklist)
    list(answer([]))  # refuses bad options before any is scored
    form = [field.name for field in (*fields(Answer), *fields(Candidate))]
    job = text_hash(repr((__version__, form, identifier.id, top_k, checklist)))
    summary = Summary(identifier.id, len(observations))

    with workspace(next(iter(outputs))) as folder:
        parts, keys = Parts(folder), []

        def unanswered() -> Iterator[Keyed]:
            work = "reading" if ray else f"scoring on {identifier.reader.embedder.description}"
            for key, observation in track(keyed(observations, job), work, len(observations)):
                keys.append(key)
                if key in parts:
                    summary.resumed += 1
                else:
                    yield key, observation

        def in_order() -> Iterator[dict[str, Any]]:
            summary.errors = 0
            for stored in track(parts.answers(keys), "writing", len(keys)):
                summary.errors += stored["error"] is not None
                summary.first_error = summary.first_error or stored["error"]
                yield stored

        if ray:
            load = partial(load_answerer, model.absolute(), device, top_k, checklist)
            parts.keep(answer_on_ray(load, list(unanswered()), ray, device))
        else:
            parts.keep(answer_here(answer, unanswered()))
        for path, write in outputs.items():
            write(Finished(identifier, observations, in_order, folder), path)
    return summary


def write_long_table(job: Finished, out: Path) -> None:
    draft = job.scratch / "table.partial"
    WRITERS[out.suffix.lower()](job.json_answers(), draft)
    draft.replace(out)


def check_output(out: Path, inputs: Iterable[Path], *suffixes: str) -> None:
    if out.suffix.lower() not in suffixes or out.is_dir():
        endings = " or ".join(suffixes)
        raise InputError(f"{out}: the output must be a file whose name ends in {endings}")
    if out.exists() and any(path.exists() and out.samefile(path) for path in inputs):
        raise InputError(f"{out}: this file is also an input; give the output another name")


def keyed(observations: Sequence[Observation], job: str) -> Iterator[Keyed]:
    """Each observation with its content key, which other threads work out."""

    def hashed(some: list[Observation]) -> list[Keyed]:
        return [(content_key(observation, job), observation) for observation in some]

    batches = batched(observations, HASHED_TOGETHER)
    return chain.from_iterable(mapped_ahead(hashed, batches, HASHING_THREADS))


def answer_here(answer: Answerer, pending: Iterable[Keyed]) -> Iterator[tuple[str, Answer]]:
    """One stream for the whole job, so that the embedder never drains between parts."""
    keys: deque[str] = deque()

    def observations() -> Iterator[Observation]:
        for key, observation in pending:
            keys.append(key)
            yield observation

    return ((keys.popleft(), result) for result in answer(observations()))


def answer_on_ray(
    load: Callable[[], Answerer], pending: list[Keyed], cluster: Cluster, device: str
) -> Iterator[tuple[str, Answer]]:
    results = map_on_ray(load, [observation for _, observation in pending], cluster, device)
    for index, result in track(results, "scoring", len(pending)):
        yield pending[index][0], result


def load_answerer(
    model: Path, device: str, top_k: int, checklist: Sequence[str] | None
) -> Answerer:
    return partial(
        load_identifier(model, device, bulk=True).answers, top_k=top_k, checklist=checklist
    )


@contextmanager
def workspace(out: Path) -> Iterator[Path]:
    """A hidden folder beside the output, held by one job at a time and kept if that job fails."""
    folder = out.with_name(f".{out.name}.parts")
    folder.mkdir(parents=True, exist_ok=True)
    try:
        held = FileLock(folder / "lock").acquire(blocking=False)
    except Timeout:
        raise InputError(f"{out}: another job is writing this; wait, or use another name") from None
    with held:
        yield folder
    shutil.rmtree(folder)
