"""Rows too far from moving to be worth updating each round.

A *lot* holds rows whose outputs were right for one snapshot of beta, and catches them up in one product.
For a positive semidefinite kernel, an output has moved by at most |change in w| sqrt(K[i, i]) since.
"""

from dataclasses import dataclass
from typing import Any

import numpy as np

from widemargin.runtime.jit import jit
from widemargin.solver.search import Search

FIRST_CHUNK = 256
HARMLESS = 0.005  # the share of violators in a chunk at which the rest of its lot is left for later


@jit
def _difference(
    rows: np.ndarray, values: np.ndarray, old_rows: np.ndarray, old_values: np.ndarray, moved: Any, change: Any
) -> int:
    """Subtract one sorted sparse vector from another, and return the number of entries left."""
    i = j = count = 0
    while i < len(rows) or j < len(old_rows):
        row, old_row = rows[i] if i < len(rows) else 1 << 62, old_rows[j] if j < len(old_rows) else 1 << 62
        moved[count] = min(row, old_row)
        change[count] = (values[i] if row <= old_row else 0.0) - (old_values[j] if old_row <= row else 0.0)
        i, j, count = i + (row <= old_row), j + (old_row <= row), count + (change[count] != 0)
    return count


@dataclass
class Lot:
    rows: np.ndarray  # nearest to moving first
    support: np.ndarray
    coefficients: np.ndarray
    objective: float


class Parking:
    def __init__(self, search: Search) -> None:
        self.search = search
        self.lots: list[Lot] = []
        self.is_active = np.zeros(search.size, bool)
        self.errors: np.ndarray | float = 0.0  # how far each parked row's output may be from float64's

    def activate(self, rows: np.ndarray) -> None:
        self.is_active[rows] = True
        self.search.active = self.is_active.nonzero()[0]

    def _open_lot(self, rows: np.ndarray, slacks: np.ndarray) -> None:
        if len(rows):
            order = slacks.argsort()
            self.lots.append(Lot(rows[order], *self.search.support(), self.search.objective))

    def park(self, width: float | np.ndarray, least_share: float = 0.0, spared: np.ndarray | None = None) -> None:
        """Park the active rows with more slack than `width`, if they are at least that share of them."""
        search = self.search
        slacks = search.slacks(search.active)
        far = slacks > width + search.headroom
        if spared is not None:
            far[search.active.searchsorted(spared)] = False
        if np.count_nonzero(far) > least_share * len(far):
            rows = search.active[far]
            self._open_lot(rows, slacks[far])
            self.is_active[rows] = False
            search.active = search.active[~far]

    def _change_since(self, lot: Lot) -> tuple[np.ndarray, np.ndarray]:
        support, coefficients = self.search.support()
        room = len(support) + len(lot.support) + 1
        moved, change = np.empty(room, np.int64), np.empty(room)
        count = _difference(support, coefficients, lot.support, lot.coefficients, moved, change)
        return moved[:count], change[:count]

    def _receive(self, caught_up: list[np.ndarray], width: float) -> None:
        """Activate the rows that are within `width` of moving, and park the others afresh."""
        search = self.search
        self.lots = [lot for lot in self.lots if len(lot.rows)]
        if not caught_up:
            return
        rows = np.concatenate(caught_up)
        slacks = search.slacks(rows)
        near = slacks <= width + self._doubt(rows)
        self._open_lot(rows[~near], slacks[~near])
        if search.output_precision is not search.precision:
            search.outputs[rows[near]] = search.fresh_outputs(rows[near], search.output_precision)
        self.activate(rows[near])

    def _doubt(self, rows: np.ndarray) -> np.ndarray | float:
        """The slack up to which a row with a current output may yet matter."""
        return self.search.headroom + (self.errors[rows] if isinstance(self.errors, np.ndarray) else self.errors)

    def wake_likely(self, width: float) -> None:
        """Catch up each lot from its near end, for as long as that turns up violators."""
        search, caught_up = self.search, []
        for lot in self.lots:
            moved, change = self._change_since(lot)
            count = max(FIRST_CHUNK, len(lot.rows) // 16)
            while len(moved) and len(lot.rows):
                rows, lot.rows = lot.rows[:count], lot.rows[count:]
                search.outputs[rows] += search.product(rows, moved, change, search.precision)
                caught_up.append(rows)
                if np.count_nonzero(search.slacks(rows[len(rows) // 2 :]) < -search.gap) <= HARMLESS * len(rows):
                    break
                count += count // 2
        self._receive(caught_up, width)

    def _reach(self, lot: Lot, moved: np.ndarray, change: np.ndarray, typical_slack: float) -> float:
        """A bound on how far w has moved since the snapshot, where finding one may pay."""
        search = self.search
        expected = np.sqrt(2 * abs(lot.objective - search.objective))
        if not search.gram.is_definite or len(lot.rows) < 3 * len(moved) or expected > 2 * typical_slack:
            return np.inf
        squared = (change * search.product(moved, moved, change, search.precision)).sum()
        error = 4 * search.precision.error * np.abs(change * search.sizes[moved]).sum() ** 2
        return float(np.sqrt(max(squared, 0) + error))

    def wake_unproven(self, width: float) -> None:
        """Catch up every row that cannot be shown to be content."""
        search, caught_up = self.search, []
        for lot in self.lots:
            moved, change = self._change_since(lot)
            room = search.slacks(lot.rows) - self._doubt(lot.rows)
            if len(moved):
                room /= np.sqrt(np.abs(search.gram.diagonal[search.problem.rows[lot.rows]])) + 1e-300
                unproven = ~(room > self._reach(lot, moved, change, room[len(room) // 2]))
            else:
                unproven = ~(room > 0)
            rows, lot.rows = np.sort(lot.rows[unproven]), lot.rows[~unproven]
            search.outputs[rows] += search.product(rows, moved, change, search.precision)
            caught_up.append(rows)
        self._receive(caught_up, width)

    def update_support(self) -> None:
        """Catch up the rows that have a coefficient. This spoils the lots, so it comes last."""
        search, totals = self.search, self.search.row_totals()
        for lot in self.lots:
            rows = lot.rows[totals[lot.rows] != 0]
            search.outputs[rows] += search.product(rows, *self._change_since(lot), search.precision)

    def wake_afresh(self) -> None:
        """Activate every row, and compute all outputs anew."""
        self.activate(np.concatenate([self.search.active, *(lot.rows for lot in self.lots)]))
        self.lots, self.errors = [], 0.0
        self.search.outputs[self.search.active] = self.search.fresh_outputs(self.search.active, self.search.precision)
