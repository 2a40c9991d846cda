"""The end of a fit: every row is shown to be content, in float64 or by a margin wider than its error."""

from collections.abc import Callable

import numpy as np

from widemargin.kernels.gram import EXACT
from widemargin.solver.parking import Parking
from widemargin.solver.search import Search

PROBES = 64  # distant rows that are recomputed too, to measure the error away from the margin
SAFETY = 4  # times the largest error seen


def _correct(search: Search, rows: np.ndarray) -> np.ndarray:
    """Recompute some outputs in float64, and return by how much they change."""
    exact = search.fresh_outputs(rows, EXACT)
    errors, search.outputs[rows] = exact - search.outputs[rows], exact
    search.objective += float((search.row_totals()[rows] * errors).sum()) / 2
    return errors


def _make_exact(search: Search, parking: Parking) -> None:
    """Recompute the rows that are near moving, and learn from them how far off the others can be."""
    is_near = search.slacks(search.active) <= 10 * search.goal
    distant = search.active[~is_near]
    rows = np.concatenate([search.active[is_near], distant[:: 1 + len(distant) // PROBES]])
    seen = np.abs(_correct(search, rows) / (search.sizes[rows] + 1e-300)).max(initial=0)
    parking.errors = max(SAFETY * seen, 0.1 * search.precision.error * search.weight) * search.sizes
    search.survey()
    is_exact = np.zeros(search.size, bool)
    is_exact[rows] = True
    parking.park(np.where(is_exact[search.active], np.inf, 2 * search.gap + parking.errors[search.active]))
    _correct(search, search.active[~is_exact[search.active]])
    search.output_precision = EXACT


def prove(search: Search, parking: Parking, settle: Callable[[], None], width: Callable[[], float]) -> None:
    """Alternate checking and `settle` until a check finds nothing to do."""
    exact_in = None  # the precision whose errors have been measured
    while True:
        steps = search.iterations
        parking.wake_unproven(2 * search.goal if exact_in is search.precision else width())
        settle()
        if exact_in is search.precision:
            if search.iterations == steps:
                return
        else:
            _make_exact(search, parking)
            exact_in = search.precision
            settle()
