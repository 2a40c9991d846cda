"""Choosing the variables of the next block."""

import numpy as np

from widemargin.runtime.jit import jit
from widemargin.runtime.memory import scratch
from widemargin.runtime.simd import peek, store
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
def _nearest_seed(closeness: np.ndarray, slacks: np.ndarray, cells: np.ndarray, remoteness: np.ndarray) -> None:
    count = closeness.shape[1]
    for layer in range(0, len(slacks), count):
        for i in range(count):
            best, cell = peek(closeness, i), 0
            for seed in range(1, len(closeness)):
                value = peek(closeness, seed * count + i)
                best, cell = max(best, value), seed if value > best else cell
            store(cells, layer + i, cell)
            store(remoteness, layer + i, -best if peek(slacks, layer + i) < LOCAL_SLACK else np.inf)


class Selection:
    """The active variables, graded in units of the gap. Marks those that are taken."""

    def __init__(self, search: Search, free_first: bool) -> None:
        self.search, self.variables = search, search.variables_of(search.active)
        count, self.kinds = len(self.variables), 2 * len(search.problem.sums)
        self.slacks, self.sides = np.empty(count, np.float32), np.empty(count, np.uint8)
        self.spare = scratch("keys", count + 1, np.float32), scratch("places", count + 1, np.int32)
        scans.grade(search.state, search.active, search.found, search.gap, free_first, self.slacks, self.sides)

    def take(self, keys: np.ndarray, kinds: int, quota: int, limit: float = np.inf) -> None:
        scans.take_least(keys, limit, self.sides, quota, np.zeros(kinds + 2, np.int64), *self.spare)

    def take_worst(self, count: int, limit: float = np.inf) -> None:
        self.take(self.slacks, self.kinds, max(count // self.kinds, 1), limit)

    def places_of(self, variables: np.ndarray) -> np.ndarray:
        search = self.search
        return variables // search.size * len(search.active) + search.active.searchsorted(variables % search.size)

    def taken(self) -> np.ndarray:
        return (self.sides == TAKEN).nonzero()[0]


def newcomers(search: Search, held: np.ndarray, count: int, width: float, all_free: bool) -> np.ndarray:
    """Variables to join those `held`: `count` with less slack than `width`, and on request every free one."""
    selection = Selection(search, all_free)
    places = selection.places_of(held)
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
    values = np.empty((len(some), len(others)), search.precision.dtype)
    gram.block(some, others, values, search.precision)
    if gram.diagonal_varies:
        values = (values - gram.diagonal[others] / 2 - gram.diagonal[some, None] / 2) / search.sizes.max() ** 2
    return values.astype(np.float32, copy=False)


def _seeds(search: Search, selection: Selection, count: int) -> np.ndarray:
    """The rows of some bad violators that lie far apart."""
    if count == 1:
        return selection.variables[[selection.slacks.argmin()]] % search.size
    sides = selection.sides.copy()
    selection.take_worst(SEED_CANDIDATES)
    places, selection.sides = selection.taken(), sides
    rows = selection.variables[places[selection.slacks[places].argsort()]] % search.size
    sample = search.active[:: 1 + len(search.active) // SEED_CANDIDATES]
    closeness = _closeness(search, rows, np.concatenate([rows, sample]))
    reach = min(SEED_DISTANCE * LOCAL_BLOCK * len(sample) // len(search.active), len(sample) - 1)
    is_open, chosen = np.sort(selection.slacks[places]) < SEED_SHARE * selection.slacks[places].min(), [0]
    while len(chosen) < count:
        to_seeds, to_sample = np.split(closeness[chosen[-1]], [len(rows)])
        is_open &= to_seeds <= np.sort(to_sample)[-1 - reach]
        is_open[chosen] = False
        if not is_open.any():
            break
        chosen.append(int(is_open.argmax()))
    return rows[chosen]


def neighbourhoods(search: Search, count: int, capacity: int) -> list[np.ndarray]:
    """Up to `count` disjoint blocks, each around a bad violator, for when the free variables are too many to hold."""
    selection = Selection(search, free_first=False)
    seeds = _seeds(search, selection, count)
    cells, remoteness = np.empty_like(selection.sides), np.empty_like(selection.slacks)
    _nearest_seed(_closeness(search, seeds, search.active), selection.slacks, cells, remoteness)
    extremes, kinds = min(LOCAL_EXTREMES, capacity // 2 // selection.kinds), selection.kinds
    selection.sides += cells * np.uint8(kinds)
    selection.take(selection.slacks, kinds * len(seeds), extremes)
    selection.sides = np.where(selection.sides == TAKEN, selection.sides, cells)
    selection.take(remoteness, len(seeds), min(LOCAL_BLOCK, capacity - extremes * kinds))
    places = selection.taken()
    blocks = (selection.variables[places[cells[places] == cell]] for cell in range(len(seeds)))
    return [block for block in blocks if len(block)]
