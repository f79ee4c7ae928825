import itertools
import threading

import pytest

from fungiml.streams import ahead, batched, mapped_ahead


def test_items_come_in_order_from_another_thread_and_then_its_error():
    def failing():
        for number in range(50):
            yield number, threading.get_ident()
        raise OSError("disk")

    drawn = []
    with pytest.raises(OSError, match="disk"):
        for item in ahead(failing(), 3):
            drawn.append(item)
    numbers, threads = zip(*drawn, strict=True)
    assert numbers == tuple(range(50)) and threading.get_ident() not in threads


def test_the_thread_stays_near_and_ends_when_nobody_asks_any_more():
    numbers, before = itertools.count(), set(threading.enumerate())
    stream = ahead(numbers, 3)
    next(stream)
    (thread,) = set(threading.enumerate()) - before
    stream.close()
    thread.join(10)
    assert not thread.is_alive() and next(numbers) < 10


def test_a_pool_works_side_by_side_and_gives_results_in_order():
    meeting = threading.Barrier(3, timeout=10)

    def total(numbers):
        meeting.wait()
        return sum(numbers)

    assert list(mapped_ahead(total, batched(range(11), 2), 3)) == [1, 5, 9, 13, 17, 10]


def test_a_pool_gives_what_was_done_before_an_error():
    results = mapped_ahead(lambda number: 6 // number, [3, 2, 0, 1], 2)
    assert [next(results), next(results)] == [2, 3]
    with pytest.raises(ZeroDivisionError):
        next(results)
