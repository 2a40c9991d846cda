"""The rows that the driver holds: those of its recent blocks, which are the support vectors and their near rivals."""

import threading
from typing import Any

import numpy as np
import scipy.sparse as sp

from widemargin.backends.cluster.chunks import stacked
from widemargin.backends.cluster.rows import ClusterRows

ROOM = 3  # times the largest block or the most support vectors; past that, all but the current block are dropped


class Held:
    """Rows are only appended to an array, or the array is replaced, so a thread may go on using what it was given."""

    def __init__(self, X: ClusterRows) -> None:
        self.X, self._lock = X, threading.Lock()
        self._rows, self._count, self._room = X.no_rows, 0, 0
        self._places = np.full(X.shape[0], -1)

    def allow_for(self, count: int) -> None:
        self._room = max(self._room, ROOM * count)

    def lacks(self, numbers: np.ndarray) -> int:
        return int(np.count_nonzero(self._places[numbers] < 0))

    def hold(self, numbers: np.ndarray) -> tuple[Any, np.ndarray]:
        """A matrix that has these rows, and their places in it. `allow_for` them first."""
        with self._lock:
            places = self._places[numbers]
            if places.min() >= 0:
                return self._rows, places
            absent = np.unique(numbers[places < 0])
            if self._count + len(absent) > self._room:
                kept = np.unique(numbers[places >= 0])
                self._rows, self._count = self._rows[self._places[kept]], len(kept)
                self._places[:], self._places[kept] = -1, np.arange(len(kept))
            self._append(self.X.fetch(absent))
            self._places[absent] = np.arange(self._count - len(absent), self._count)
            return self._rows, self._places[numbers]

    def _append(self, rows: Any) -> None:
        start, end = self._count, self._count + rows.shape[0]
        if sp.issparse(rows):
            self._rows = stacked([self._rows, rows])
        else:
            if end > len(self._rows):
                grown = np.empty((max(end, min(2 * end, self._room)), rows.shape[1]), rows.dtype)
                grown[:start], self._rows = self._rows[:start], grown
            self._rows[start:end] = rows
        self._count = end

    def take(self, numbers: np.ndarray) -> Any:
        """A copy of these rows. Any that have to be fetched are not kept."""
        with self._lock:
            rows, places = self._rows, self._places[numbers]
        absent = places < 0
        if absent.all():
            return self.X.fetch(numbers)
        if sp.issparse(rows):
            order = np.concatenate([(~absent).nonzero()[0], absent.nonzero()[0]]).argsort()
            return stacked([rows[places[~absent]], self.X.fetch(numbers[absent])])[order]
        taken = rows.take(places, axis=0)
        taken[absent] = self.X.fetch(numbers[absent])
        return taken
