"""Row-wise arithmetic. Scoring is all NumPy, so that answering never waits for PyTorch to load."""

import numpy as np


def empty() -> np.ndarray:
    return np.zeros(0, np.float32)


def unit(rows: np.ndarray) -> np.ndarray:
    """Each row at length 1. Zeros stay zeros."""
    lengths = np.sqrt(np.einsum("...i,...i->...", rows, rows))
    return rows / np.maximum(lengths, 1e-12)[..., None]


def log_softmax(logits: np.ndarray) -> np.ndarray:
    shifted = logits - logits.max(-1, keepdims=True)
    return shifted - np.log(np.exp(shifted).sum(-1, keepdims=True))


def softmax(logits: np.ndarray) -> np.ndarray:
    odds = np.exp(logits - logits.max(-1, keepdims=True))
    return odds / odds.sum(-1, keepdims=True)


def group_sum(values: np.ndarray, group: np.ndarray, groups: int | None = None) -> np.ndarray:
    """[rows, width] to [groups, width]; zeros for a group without rows."""
    sizes = np.bincount(group, minlength=groups or 0)
    if not len(values):
        return np.zeros((len(sizes), values.shape[1]), values.dtype)
    order, starts = np.argsort(group, kind="stable"), sizes.cumsum() - sizes
    total = values.take(order.take(starts, mode="clip"), 0)  # most groups have just one row
    total[sizes == 0] = 0
    # All groups of one size at once: far quicker than np.add.at or reduceat.
    for size in np.unique(sizes[sizes > 1]):
        alike = np.flatnonzero(sizes == size)
        total[alike] = values.take(order[starts[alike] + np.arange(size)[:, None]], 0).sum(0)
    return total


def group_mean(values: np.ndarray, group: np.ndarray, groups: int | None = None) -> np.ndarray:
    total = group_sum(values, group, groups)
    total /= np.maximum(np.bincount(group, minlength=len(total)), 1).astype(total.dtype)[:, None]
    return total


def unit_means(vectors: np.ndarray, group: np.ndarray, groups: int | None = None) -> np.ndarray:
    """A class's prototype, or an observation's pooled query."""
    return unit(group_sum(vectors, group, groups))


def best_columns(scores: np.ndarray, count: int) -> np.ndarray:
    """The columns of each row's `count` highest scores, best first."""
    count = min(count, scores.shape[1])
    best = np.sort(np.argpartition(scores, -count)[:, -count:])
    order = np.argsort(-np.take_along_axis(scores, best, 1), kind="stable")
    return np.take_along_axis(best, order, 1)
