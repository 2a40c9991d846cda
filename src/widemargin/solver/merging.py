"""Equal rows with equal rewards are one variable with a larger box."""

from dataclasses import replace

import numpy as np

from widemargin.runtime.jit import jit
from widemargin.solver.problem import Problem


@jit
def _number(keys: np.ndarray, rewards: np.ndarray, table: np.ndarray, places: np.ndarray, firsts: np.ndarray) -> int:
    """Give rows with the same key and reward one place, and return the number of places."""
    count = 0
    for i in range(len(keys)):
        place = table[keys[i]]
        if place < 0 or rewards[firsts[place]] != rewards[i]:
            place = table[keys[i]] = count
            firsts[count] = i
            count += 1
        places[i] = place
    return count


@jit
def _share(left: np.ndarray, places: np.ndarray, lower: np.ndarray, upper: np.ndarray, out: np.ndarray) -> None:
    for v in range(len(places)):
        out[v] = min(max(left[places[v]], lower[v]), upper[v])
        left[places[v]] -= out[v]


class Merger:
    """`problem` is the smaller problem. `twins` gives each row of the Gram matrix the first one equal to it."""

    def __init__(self, whole: Problem, twins: np.ndarray) -> None:
        size, self.whole = len(whole.rows), whole
        keys = 2 * twins[whole.rows] + (whole.upper[:size] > 0)
        self.row_places, firsts = np.empty(size, np.int64), np.empty(size, np.int64)
        count = _number(keys, whole.reward, np.full(2 * len(twins), -1, np.int32), self.row_places, firsts)
        self.firsts, layers = firsts[:count], range(len(whole.reward) // size)
        self.places = np.concatenate([self.row_places + layer * count for layer in layers])
        leaders = np.concatenate([self.firsts + layer * size for layer in layers])
        self.problem = replace(
            whole,
            rows=whole.rows[self.firsts],
            reward=whole.reward[leaders],
            lower=self.merged(whole.lower),
            upper=self.merged(whole.upper),
            group=whole.group[leaders],
        )

    def merged(self, values: np.ndarray) -> np.ndarray:
        return np.bincount(self.places, values)

    def shared(self, beta: np.ndarray) -> np.ndarray:
        """Fill the equal rows' boxes in turn, so that few of them become support vectors."""
        out, box = np.empty(len(self.places)), self.problem
        left = np.where((beta != 0) & ((beta == box.lower) | (beta == box.upper)), np.copysign(np.inf, beta), beta)
        _share(left, self.places, self.whole.lower, self.whole.upper, out)
        return out
