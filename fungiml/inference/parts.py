"""Finished answers on disk, so that an interrupted job goes on where it stopped."""

import hashlib
import time
import uuid
from collections.abc import Iterable, Iterator
from itertools import groupby
from pathlib import Path
from typing import Any

from pydantic import TypeAdapter
from pydantic_core import from_json, to_json

from fungiml.data.listing import on_disk
from fungiml.data.observation import Observation
from fungiml.files import atomic, check_format, file_hash
from fungiml.inference.answers import Answer
from fungiml.limits import MAX_PHOTO_BYTES

FORMAT_VERSION = 1
PART_ANSWERS = 256
PART_SECONDS = 5.0
KEYED_ANSWER = TypeAdapter(tuple[str, Answer])


def content_key(observation: Observation, job: str) -> str:
    """A hash of everything that an answer depends on; `job` names the model and the options."""
    digest = hashlib.sha256(repr((job, observation.id, observation.error)).encode())
    for sample in observation.samples:
        photo = photo_state(sample.photo) if isinstance(sample.photo, Path) else None
        digest.update(repr((sample.name, sample.context, photo)).encode())
        for name, vector in sorted(sample.vectors.items()):
            digest.update(name.encode() + vector.tobytes())
    return digest.hexdigest()


def photo_state(path: Path) -> str:
    """Its hash, or why it has none: a photo that is put right must be scored again."""
    try:
        path = on_disk(path)
        size = path.stat().st_size
        return file_hash(path) if 0 < size <= MAX_PHOTO_BYTES else f"{size} bytes"
    except (OSError, ValueError) as error:
        return str(error)


class Parts:
    """Answers by content key. A part is JSON lines: its version, then [key, answer] pairs."""

    def __init__(self, folder: Path) -> None:
        self.folder = folder
        self.places: dict[str, tuple[Path, int]] = {}  # only these stay in memory
        for path in folder.glob("*.jsonl"):
            self._read(path)

    def __contains__(self, key: str) -> bool:
        return key in self.places

    def answers(self, keys: Iterable[str]) -> Iterator[dict[str, Any]]:
        """In their JSON form."""
        places = (self.places[key] for key in keys)
        for path, run in groupby(places, lambda place: place[0]):
            with path.open("rb") as file:
                for _, offset in run:
                    file.seek(offset)
                    yield from_json(file.readline())[1]

    def keep(self, answers: Iterable[tuple[str, Answer]]) -> None:
        """Store answers as they come; those in hand are also stored on Ctrl-C or an error."""
        lines: dict[str, bytes] = {}
        since = time.monotonic()
        try:
            for key, answer in answers:
                lines[key] = KEYED_ANSWER.dump_json((key, answer))
                if len(lines) >= PART_ANSWERS or time.monotonic() - since >= PART_SECONDS:
                    self._write(lines)
                    lines, since = {}, time.monotonic()
        finally:
            if lines:
                self._write(lines)

    def _write(self, lines: dict[str, bytes]) -> None:
        path = self.folder / f"{uuid.uuid4().hex}.jsonl"
        content = [to_json({"format_version": FORMAT_VERSION}), *lines.values()]
        with atomic(path) as draft:
            draft.write_bytes(b"\n".join(content))
        self._index(path, lines, content)

    def _read(self, path: Path) -> None:
        lines = path.read_bytes().splitlines()
        try:
            header, *pairs = map(from_json, lines)
        except ValueError:  # a power cut can tear even a renamed file; its work is done again
            return
        check_format(path, "part", header.get("format_version"), FORMAT_VERSION)
        self._index(path, (key for key, _ in pairs), lines)

    def _index(self, path: Path, keys: Iterable[str], lines: list[bytes]) -> None:
        offset = 0
        for key, previous in zip(keys, lines, strict=False):
            offset += len(previous) + 1
            self.places[key] = (path, offset)
