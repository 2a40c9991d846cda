"""An active-set method on a float64 block: exact, and indifferent to the conditioning that makes SMO crawl.

The *basis* is a set of variables whose gradients are kept at their group's level. Each group has one
*anchor*, which absorbs the others' moves so that the sum holds. With z_v = phi(v) - phi(anchor), the rows
of `factor` are the Cholesky factor of the basis' matrix z_u . z_v, which pivoting keeps positive definite
whatever the rank or sign of K. A pivot moves the worst violator along the direction that leaves the basis
level. It ends in the basis or at a bound, or it pushes a basic variable to a bound and out.
"""

from typing import NamedTuple

import numpy as np

from widemargin.runtime.jit import inline, jit
from widemargin.runtime.simd import add_into, load_line, peek, store
from widemargin.solver.smo import Subproblem

NOBODY = -1
EPSILON = 2.0**-52


class Basis(NamedTuple):
    factor: np.ndarray  # lower triangular
    members: np.ndarray
    status: np.ndarray  # the size, the variable that is entering, then each group's anchor
    is_basic: np.ndarray  # members and anchors
    lengths: np.ndarray  # of each variable's row in feature space, roughly
    vectors: np.ndarray  # four spare rows


SIZE, ENTERING, ANCHORS = range(3)


def empty_basis(part: Subproblem) -> Basis:
    count, status = len(part.beta), np.array([0, NOBODY, NOBODY, NOBODY])
    lengths = np.sqrt(np.abs(part.matrix[:: part.stride + 1][:count]))
    lengths += 1e-9 * lengths.max() + 1e-150
    members, is_basic = np.empty(count + 3, int), np.zeros(count, np.uint8)
    return Basis(np.empty((count, count)), members, status, is_basic, lengths, np.empty((4, len(part.gradient) + 8)))


@inline
def _anchor(part: Subproblem, basis: Basis, v: int) -> int:
    return peek(basis.status, ANCHORS + peek(part.group, v))


@inline
def _excess(part: Subproblem, basis: Basis, v: int) -> float:
    return peek(part.gradient, v) - peek(part.gradient, _anchor(part, basis, v))


@inline
def _find_anchors(part: Subproblem, basis: Basis) -> None:
    """The shortest free row, which costs the differences fewest digits; or else the keenest to rise."""
    for group in range(part.groups):
        if basis.status[ANCHORS + group] == NOBODY:
            best, top, shortest = NOBODY, -np.inf, np.inf
            for v in range(len(part.beta)):
                if part.group[v] == group and part.beta[v] < part.upper[v]:
                    if part.beta[v] > part.lower[v] and basis.lengths[v] < shortest:
                        best, shortest = v, basis.lengths[v]
                    elif shortest == np.inf and part.gradient[v] > top:
                        best, top = v, part.gradient[v]
            if best != NOBODY:
                basis.status[ANCHORS + group], basis.is_basic[best] = best, True


@inline
def _worst_violator(part: Subproblem, basis: Basis, least: float) -> tuple[int, float]:
    """Of the violations over `least`, the largest for its row's length."""
    worst, violation, steepest = NOBODY, 0.0, 0.0
    for v in range(len(part.beta)):
        if _anchor(part, basis, v) != NOBODY:
            excess, beta = _excess(part, basis, v), peek(part.beta, v)
            wanted = max(excess if beta < peek(part.upper, v) else 0.0, -excess if beta > peek(part.lower, v) else 0.0)
            if wanted > max(steepest * peek(basis.lengths, v), least) and not peek(basis.is_basic, v):
                worst, violation, steepest = v, wanted, wanted / peek(basis.lengths, v)
    return worst, violation


@inline
def _solve(factor: np.ndarray, size: int, halfway: np.ndarray, result: np.ndarray) -> None:
    """With the right side in `halfway`, leave the forward substitution there and the solution in `result`."""
    stride = factor.shape[1]
    for i in range(size):
        total = 0.0
        for j in range(i):
            total += peek(factor, i * stride + j) * peek(halfway, j)
        result[i] = halfway[i] = (halfway[i] - total) / factor[i, i]
    for i in range(size - 1, -1, -1):
        result[i] = value = result[i] / factor[i, i]
        for j in range(i):
            store(result, j, peek(result, j) - peek(factor, i * stride + j) * value)


@inline
def _direction(part: Subproblem, basis: Basis, entering: int) -> int:
    """List the movers in `members` and their rates in the second spare row. With nobody entering, a Newton step."""
    members, size = basis.members, basis.status[SIZE]
    halfway, rates = basis.vectors[0], basis.vectors[1]
    for i in range(size):
        if entering == NOBODY:
            halfway[i] = _excess(part, basis, members[i])
        else:
            row, base = entering * part.stride, _anchor(part, basis, entering) * part.stride
            u, a = members[i], _anchor(part, basis, members[i])
            matrix = part.matrix
            halfway[i] = (matrix[row + a] - matrix[base + a]) - (matrix[row + u] - matrix[base + u])
    _solve(basis.factor, size, halfway, rates)
    if entering != NOBODY:
        members[size], rates[size] = entering, 1.0
        size += 1
    movers = size
    for group in range(part.groups):
        if basis.status[ANCHORS + group] != NOBODY:
            members[movers], rates[movers] = basis.status[ANCHORS + group], 0.0
            for i in range(size):
                rates[movers] -= rates[i] if part.group[members[i]] == group else 0.0
            movers += 1
    return movers


@inline
def _line_search(part: Subproblem, basis: Basis, movers: int) -> tuple[int, float]:
    """Go to the best point on the line. Returns the place of the mover that a bound stopped, and the curvature."""
    members, rates, image = basis.members, basis.vectors[1], basis.vectors[2]
    width, slope, curvature = len(part.gradient), 0.0, 0.0
    for t in range(width):
        store(image, t, 0.0)
    for i in range(movers):
        for t in range(0, width, 8):
            add_into(image, t, load_line(part.matrix, peek(members, i) * part.stride + t), peek(rates, i))
    for i in range(movers):
        v = members[i]
        slope += rates[i] * _excess(part, basis, v)
        curvature += rates[i] * (image[v] - image[_anchor(part, basis, v)])
    sign = 1.0 if slope > 0 else -1.0
    step, blocker = abs(slope) / curvature if curvature > 0 else np.inf, NOBODY
    for i in range(movers):
        v, rate = members[i], sign * rates[i]
        if rate != 0:
            room = ((part.upper[v] if rate > 0 else part.lower[v]) - part.beta[v]) / rate
            if room <= step:
                step, blocker = room, i
    if step < np.inf:
        for i in range(movers):
            v, rate = members[i], sign * rates[i]
            moved = rate * np.inf if i == blocker else part.beta[v] + step * rate
            part.beta[v] = min(max(moved, part.lower[v]), part.upper[v])
        for t in range(len(part.beta)):
            store(part.gradient, t, peek(part.gradient, t) - sign * step * peek(image, t))
    return blocker, curvature


@inline
def _remove(basis: Basis, place: int) -> None:
    """Drop a member, and rotate the later rows back into a triangle."""
    factor, cosines, sines = basis.factor, basis.vectors[0], basis.vectors[3]
    basis.status[SIZE] -= 1
    for i in range(place, basis.status[SIZE]):
        basis.members[i] = basis.members[i + 1]
        for j in range(place):
            factor[i, j] = factor[i + 1, j]
        carried = factor[i + 1, place]
        for j in range(place, i):
            following = factor[i + 1, j + 1]
            factor[i, j] = cosines[j] * carried + sines[j] * following
            carried = cosines[j] * following - sines[j] * carried
        last = factor[i + 1, i + 1]
        factor[i, i] = length = np.sqrt(carried * carried + last * last)
        cosines[i], sines[i] = carried / length, last / length


@inline
def _evict(part: Subproblem, basis: Basis, place: int) -> None:
    """Take out the mover at `place`. An anchor hands over to its group's first member."""
    leaving, size = basis.members[place], basis.status[SIZE]
    basis.is_basic[leaving] = False
    if place >= size:
        group, place = part.group[leaving], NOBODY
        for i in range(size):
            if part.group[basis.members[i]] == group and place == NOBODY:
                place = i
            elif part.group[basis.members[i]] == group:
                for j in range(place + 1):
                    basis.factor[i, j] -= basis.factor[place, j]
        basis.status[ANCHORS + group] = NOBODY if place == NOBODY else basis.members[place]
    if place != NOBODY:
        _remove(basis, place)


@inline
def _admit(part: Subproblem, basis: Basis, entering: int, curvature: float) -> None:
    size = basis.status[SIZE]
    for j in range(size):
        basis.factor[size, j] = -basis.vectors[0, j]
    noise = EPSILON * abs(part.matrix[entering * part.stride + entering])
    basis.factor[size, size] = np.sqrt(max(curvature, noise, 1e-300))
    basis.status[SIZE], basis.is_basic[entering] = size + 1, True


@jit
def run_pivots(part: Subproblem, basis: Basis, goal: float, budget: int) -> tuple[int, bool]:
    """Move `part.beta` until the gap is within `goal`. Returns the pivots taken and whether it got there."""
    just_levelled = False
    for pivots in range(budget):
        entering = basis.status[ENTERING]
        if entering == NOBODY:
            _find_anchors(part, basis)
            entering, violation = _worst_violator(part, basis, goal / 2)
            drift = 0.0
            for i in range(basis.status[SIZE]):
                drift = max(drift, abs(_excess(part, basis, basis.members[i])))
            if violation <= goal / 2 and (drift <= goal / 2 or just_levelled):
                return pivots, True
            just_levelled = drift > max(violation, goal) / 4 and not just_levelled
            if just_levelled:
                entering = NOBODY
        blocker, curvature = _line_search(part, basis, _direction(part, basis, entering))
        basis.status[ENTERING] = NOBODY
        if blocker == NOBODY:
            if entering != NOBODY:
                _admit(part, basis, entering, curvature)
        elif basis.members[blocker] != entering:
            _evict(part, basis, blocker)
            just_levelled = False
            if entering != NOBODY and part.lower[entering] < part.beta[entering] < part.upper[entering]:
                if _anchor(part, basis, entering) == NOBODY:
                    basis.status[ANCHORS + part.group[entering]], basis.is_basic[entering] = entering, True
                else:
                    basis.status[ENTERING] = entering
    return budget, False
