"""Streams in batches, and worked on by other threads ahead of the one that asks."""

import threading
from collections.abc import Callable, Iterable, Iterator
from concurrent.futures import ThreadPoolExecutor
from contextlib import suppress
from itertools import islice
from queue import Empty, Queue
from typing import Any, TypeVar

Item = TypeVar("Item")
Result = TypeVar("Result")
END = object()


def batched(items: Iterable[Item], size: int) -> Iterator[list[Item]]:
    stream = iter(items)
    return iter(lambda: list(islice(stream, size)), [])


def mapped_ahead(
    work: Callable[[Item], Result], items: Iterable[Item], threads: int
) -> Iterator[Result]:
    """Each item's result, in order. One thread draws the items, and a pool works on them."""
    with ThreadPoolExecutor(threads, "work") as pool:
        for future in ahead((pool.submit(work, item) for item in items), threads):
            yield future.result()


def ahead(items: Iterable[Item], count: int) -> Iterator[Item]:
    """The same items, drawn by a thread of their own, at most `count` before they are used."""
    queue: Queue[tuple[Any, BaseException | None]] = Queue(count)
    abandoned = threading.Event()

    def draw() -> None:
        try:
            for item in items:
                queue.put((item, None))
                if abandoned.is_set():
                    return
            queue.put((END, None))
        except BaseException as error:
            queue.put((END, error))

    threading.Thread(target=draw, name="ahead", daemon=True).start()
    try:
        while (drawn := queue.get())[0] is not END:
            yield drawn[0]
        if drawn[1]:
            raise drawn[1]
    finally:
        abandoned.set()
        with suppress(Empty):  # makes room, in case the thread waits for some
            queue.get_nowait()
