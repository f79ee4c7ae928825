"""Time whole commands and servers, on Linux, macOS and Windows."""

import io
import itertools
import socket
import statistics
import subprocess
import sys
import tempfile
import time
from collections.abc import Callable, Iterator
from contextlib import contextmanager, suppress
from pathlib import Path

import numpy as np
import psutil
from PIL import Image


def medians(rounds: int, *works: Callable[[], object]) -> list[float]:
    """In seconds. The works take turns, so that a drift in speed reaches all of them alike."""
    times: list[list[float]] = [[] for _ in works]
    for _, (work, own) in itertools.product(range(rounds), zip(works, times, strict=True)):
        start = time.perf_counter()
        work()
        own.append(time.perf_counter() - start)
    return list(map(statistics.median, times))


def command(*words: object) -> tuple[float, float]:
    """Seconds from start to exit, and the most memory that it was seen to hold, in MB."""
    start, peak = time.perf_counter(), 0
    with tempfile.TemporaryFile() as errors:
        process = psutil.Popen(list(map(str, words)), stdout=subprocess.DEVNULL, stderr=errors)
        while process.poll() is None:
            with suppress(psutil.Error):
                # On Windows a command is a launcher, and Python runs in a child of it.
                family = process.children(recursive=True) if psutil.WINDOWS else []
                peak = max(peak, *(one.memory_info().rss for one in [process, *family]))
            time.sleep(0.005)
        seconds = time.perf_counter() - start
        if process.returncode:
            errors.seek(0)
            sys.exit(f"failed: {words}\n{errors.read().decode(errors='replace')}")
    return seconds, peak / 2**20


@contextmanager
def serving(*words: str) -> Iterator[str]:
    """The address of a server, once it listens. Its command ends with the option for a port."""
    with socket.create_server(("127.0.0.1", 0)) as probe:
        host, port = probe.getsockname()
    quiet = subprocess.DEVNULL
    process = psutil.Popen([*words, str(port)], stdout=quiet, stderr=quiet)
    try:
        while process.poll() is None:
            with suppress(ConnectionError), socket.create_connection((host, port)):
                break
            time.sleep(0.05)
        yield f"http://{host}:{port}"
    finally:
        with suppress(psutil.NoSuchProcess):
            for one in [*process.children(recursive=True), process]:
                with suppress(psutil.NoSuchProcess):
                    one.kill()


def large_photo(path: Path) -> bytes:
    """As a phone's JPEG: 12 megapixels, with grain."""
    detailed = np.array(Image.open(path).convert("RGB").resize((4000, 3000)))
    grain = np.random.default_rng(0).integers(12, size=(3000, 4000, 1), dtype=np.uint8)
    Image.fromarray(detailed.clip(max=240) + grain).save(large := io.BytesIO(), "JPEG", quality=90)
    return large.getvalue()
