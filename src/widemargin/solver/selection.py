"""Choosing the variables of the next block."""

from typing import NamedTuple

import numpy as np

from widemargin.runtime.jit import jit
from widemargin.runtime.memory import scratch
from widemargin.runtime.simd import peek, store
from widemargin.runtime.threads import parallel_map
from widemargin.solver import scans
from widemargin.solver.scans import TAKEN
from widemargin.solver.search import Search

LOCAL_BLOCK = 1024
LOCAL_EXTREMES = 32  # on each side, so that a local block can also trade with the rest of the problem
LOCAL_SLACK = 0.3  # of the gap: a variable with more is not worth its place in a local block
SEED_CANDIDATES = 256
SEED_DISTANCE = 8  # blocks' worth of rows that are nearer to a seed than any other seed is
SEED_SHARE = 0.3  # of the worst violation, that another seed must have
DRAW_SLACK = 0.1  # of the gap: variables with less take part in the draw


@jit
def _draw(slacks: np.ndarray, seed: int) -> None:
    """Reorder the least slacks at random, so that a variable's chance of coming first grows with its violation."""
    for i in range(len(slacks)):
        bits = np.uint32(np.uint32(i + seed) * np.uint32(2654435761))
        bits = np.uint32(np.uint32(bits ^ bits >> np.uint32(15)) * np.uint32(2246822519))
        uniform = np.float32(np.int32(bits >> np.uint32(8)) + 1) * np.float32(2.0**-24)
        slack = peek(slacks, i)
        store(slacks, i, (slack - np.float32(DRAW_SLACK)) / uniform if slack < DRAW_SLACK else slack)


@jit
def _nearest_seed(closeness: np.ndarray, cells: np.ndarray) -> None:
    """Number each column's largest row, and leave its value in the first. Ties stay together, in the first cell."""
    count = closeness.shape[1]
    for seed in range(1, len(closeness)):
        for i in range(count):
            best, value = peek(closeness, i), peek(closeness, seed * count + i)
            store(cells, i, max(peek(cells, i), np.uint8(seed * (value > best))))
            store(closeness, i, max(best, value))


class Selection(NamedTuple):
    """Variables, graded in units of the gap. Marks those that are taken."""

    variables: np.ndarray
    slacks: np.ndarray
    sides: np.ndarray
    kinds: int  # of sides

    @classmethod
    def of_active(cls, search: Search, free_first: bool) -> "Selection":
        variables = search.variables_of(search.active)
        return cls(variables, *search.graded(variables, free_first), 2 * len(search.problem.sums))

    def among(self, places: np.ndarray) -> "Selection":
        return Selection(self.variables[places], self.slacks[places], self.sides[places], self.kinds)

    def take(self, keys: np.ndarray, quota: int, limit: float = np.inf) -> None:
        spare = scratch("keys", len(keys) + 1, np.float32), scratch("places", len(keys) + 1, np.int32)
        scans.take_least(keys, limit, self.sides, quota, np.zeros(self.kinds + 2, np.int64), *spare)

    def take_worst(self, count: int, limit: float = np.inf) -> None:
        self.take(self.slacks, max(count // self.kinds, 1), limit)

    def taken(self) -> np.ndarray:
        return (self.sides == TAKEN).nonzero()[0]


def newcomers(search: Search, held: np.ndarray, count: int, width: float, all_free: bool) -> np.ndarray:
    """Variables to join those `held`: `count` with less slack than `width`, and on request every free one."""
    selection = Selection.of_active(search, all_free)
    places = held // search.size * len(search.active) + search.active.searchsorted(held % search.size)
    selection.sides[places] = TAKEN
    if all_free:  # the very worst often share one cause, which a few steps remove, so most are drawn at random
        selection.take_worst(count // 10)
        _draw(selection.slacks, search.iterations * 7919)
        selection.take_worst(count - count // 10, width / search.gap)
    else:
        selection.take_worst(count)
    selection.sides[places] = 0
    return selection.variables[selection.taken()]


def _closeness(search: Search, some: np.ndarray, others: np.ndarray) -> np.ndarray:
    """Minus half the squared distance in feature space, give or take a constant."""
    gram, some, others = search.gram, search.problem.rows[some], search.problem.rows[others]
    count = len(some) * len(others)
    values = scratch("closeness", count, search.precision.dtype)[:count].reshape(len(some), -1)
    gram.block(some, others, values, search.precision)
    if gram.diagonal_varies:
        values = (values - gram.diagonal[others] / 2 - gram.diagonal[some, None] / 2) / search.sizes.max() ** 2
    return values.astype(np.float32, copy=False)


def _seeds(search: Search, selection: Selection, count: int) -> np.ndarray:
    """The rows of some bad violators that lie far apart."""
    worst = selection.slacks.argmin()
    if count == 1 or not selection.slacks[worst] < 0:
        return selection.variables[[worst]] % search.size
    bad = selection.among((selection.slacks <= SEED_SHARE * selection.slacks[worst]).nonzero()[0])
    bad.take_worst(SEED_CANDIDATES)
    places = bad.taken()
    rows = bad.variables[places[bad.slacks[places].argsort()]] % search.size
    sample = search.active[:: 1 + len(search.active) // SEED_CANDIDATES]
    closeness = _closeness(search, rows, np.concatenate([rows, sample]))
    reach = min(SEED_DISTANCE * LOCAL_BLOCK * len(sample) // len(search.active), len(sample) - 1)
    is_open, chosen = np.ones(len(rows), bool), [0]
    while len(chosen) < count:
        to_seeds, to_sample = closeness[chosen[-1], : len(rows)], closeness[chosen[-1], len(rows) :]
        is_open &= to_seeds <= np.sort(to_sample)[-1 - reach]
        is_open[chosen] = False
        if not is_open.any():
            break
        chosen.append(int(is_open.argmax()))
    return rows[chosen]


def neighbourhoods(search: Search, count: int, capacity: int) -> list[np.ndarray]:
    """Up to `count` disjoint blocks, each around a bad violator, for when the free variables are too many to hold."""
    selection = Selection.of_active(search, free_first=False)
    closeness = _closeness(search, _seeds(search, selection, count), search.active)
    cells = np.zeros(len(search.active), np.uint8)
    _nearest_seed(closeness, cells)
    cells, remoteness = np.tile(cells, search.layers), np.tile(-closeness[0], search.layers)
    if search.free > len(search.active):  # a tube of no width frees both variables of a row, and the keener will do
        first, second = selection.slacks.reshape(2, -1)
        remoteness[np.concatenate([first > second, first <= second])] = np.inf
    for side in range(selection.kinds):  # each block keeps its own sum, so the worst of all must share one
        cells[np.where(selection.sides == side, selection.slacks, np.inf).argmin()] = 0
    extremes = min(LOCAL_EXTREMES * selection.kinds, capacity // 2)

    def block(cell: int) -> np.ndarray:
        places = (cells == cell).nonzero()[0]
        members = selection.among(places)
        members.take_worst(extremes)
        np.multiply(members.sides, members.sides == TAKEN, out=members.sides)  # nearness knows no sides
        keys = np.where(members.slacks < LOCAL_SLACK, remoteness[places], np.inf)
        members.take(keys, min(LOCAL_BLOCK, capacity - extremes))
        return members.variables[members.taken()]

    return [
        variables for variables in parallel_map(block, range(len(closeness)), search.gram.threads) if len(variables)
    ]
