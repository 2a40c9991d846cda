"""The end of a fit: every row is shown to be content, in float64 or by a margin wider than its error.

Errors are measured, by recomputing some rows in float64. The active rows move to the fastest precision whose
error is a small part of `tol`, and those that could then decide the gap are recomputed in float64.
"""

from collections.abc import Callable

import numpy as np

from widemargin.kernels.gram import EXACT, Precision
from widemargin.solver.parking import Parking
from widemargin.solver.scans import HIGHEST, LOWEST
from widemargin.solver.search import Search

PROBES = 96  # rows near the margin, and as many away from it
SAFETY = 4  # times the largest error seen
OBJECTIVE_ERROR = 0.5  # times `tol`: the relative error bound past which the objective is recomputed in float64
HARMLESS = 0.04  # of `tol`: an error that the gap can make room for


def _correct(search: Search, rows: np.ndarray, precision: Precision) -> np.ndarray:
    """Recompute some outputs, and return by how much they change."""
    fresh = search.fresh_outputs(rows, precision)
    changes, search.outputs[rows] = fresh - search.outputs[rows], fresh
    return changes


def _error_per_size(search: Search, rows: np.ndarray, errors: np.ndarray, precision: Precision) -> float:
    seen = np.abs(errors / (search.sizes[rows] + 1e-300)).max(initial=0)
    return float(max(SAFETY * seen, 0.1 * precision.error * search.weight))


def _refine(search: Search, parking: Parking) -> None:
    """Measure the errors, park the rows that they cannot touch, and make the others' harmless."""
    active, precision = search.active, search.precision
    is_near = search.slacks(active) <= 10 * search.goal + search.headroom
    probes = np.concatenate([rows[:: 1 + len(rows) // PROBES] for rows in (active[is_near], active[~is_near])])
    error = _error_per_size(search, probes, _correct(search, probes, EXACT), precision)
    parking.errors = error * search.sizes
    parking.park(2 * search.gap + 2 * parking.errors[active])
    largest, ladder = search.sizes[search.active].max(initial=0), search.gram.product_precisions()
    while precision is not EXACT and error * largest > HARMLESS * search.settings.tol * search.unit:
        precision = ladder[ladder.index(precision) + 1]
        if precision is not EXACT:
            error = _error_per_size(
                search, probes, search.fresh_outputs(probes, precision) - search.outputs[probes], precision
            )
    if precision is not search.precision or precision is EXACT:  # in float64 too, long paths gather rounding
        seen = _error_per_size(search, search.active, _correct(search, search.active, precision), search.precision)
        parking.errors = np.maximum(parking.errors, seen * search.sizes)
    search.output_precision, search.allowance = precision, 0.0 if precision is EXACT else error * largest


def _check_extremes(search: Search) -> None:
    """Recompute in float64 the rows that could have the highest or the lowest gradient."""
    problem, variables = search.problem, search.variables_of(search.active)
    beta, found = search.beta[variables], search.found[problem.group[variables]]
    gradient, band = problem.reward[variables] - search.outputs[variables % search.size], 2 * search.allowance
    could_be_highest = (beta < problem.upper[variables]) & (gradient >= found[:, HIGHEST] - band)
    could_be_lowest = (beta > problem.lower[variables]) & (gradient <= found[:, LOWEST] + band)
    _correct(search, np.unique(variables[could_be_highest | could_be_lowest] % search.size), EXACT)
    search.allowance = 0.0
    search.survey()


def _final_objective(search: Search, parking: Parking) -> float:
    rows, coefficients = search.support()
    parking.update_support()
    linear = float((search.problem.reward * search.beta).sum())
    objective = float((coefficients * search.outputs[rows]).sum()) / 2 - linear
    parked = rows[~parking.is_active[rows]]
    error = np.sqrt((((search.row_totals() * parking.errors)[parked]) ** 2).sum())
    if error > OBJECTIVE_ERROR * search.settings.tol * abs(objective):
        objective += float((search.row_totals()[parked] * _correct(search, parked, EXACT)).sum()) / 2
    return objective


def prove(search: Search, parking: Parking, settle: Callable[[], None], width: Callable[[], float]) -> None:
    """Alternate checking and `settle` until a check finds nothing to do."""
    measured = None  # the precision whose errors are known
    while True:
        before = search.iterations, len(search.active)
        parking.wake_unproven(2 * search.goal if measured is search.precision else width())
        settle()
        if measured is not search.precision:
            _refine(search, parking)
            measured = search.precision
            settle()
        elif (search.iterations, len(search.active)) == before:
            if search.output_precision is not EXACT:
                _check_extremes(search)
            if search.output_precision is EXACT or search.gap <= search.goal or search.must_stop():
                search.objective = _final_objective(search, parking)
                return
            _correct(search, search.active, EXACT)  # the errors were larger than they looked
            search.output_precision = EXACT
