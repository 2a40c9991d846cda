"""Meeting the sums: at the start, and whenever more rows arrive."""

import numpy as np

from widemargin.solver.search import Search


def _pour(room: np.ndarray, amount: float) -> np.ndarray:
    """Share out `amount` by filling the rooms in turn."""
    room = np.minimum(room, amount)
    shares = np.clip(amount - (np.cumsum(room) - room), 0, room)
    crumb = 1e-13 * amount  # left by rounding; it would make a variable look free
    return np.where(shares < crumb, 0, np.where(shares > room - crumb, room, shares))


def repaired(search: Search, present: np.ndarray | None = None) -> tuple[np.ndarray, np.ndarray]:
    """Active variables and new values for them that meet the sums, taking first those that most want to move.

    With only the rows in `present`, each sum shrinks with the room that is left for it.
    """
    problem, beta = search.problem, search.beta
    chosen, values = [np.empty(0, np.int64)], [np.empty(0)]
    for group, total in enumerate(problem.sums):
        members = problem.group == group
        if total and present is not None:
            capacity = np.where(members, problem.upper if total > 0 else problem.lower, 0)
            if np.isfinite(whole := capacity.sum()):
                total *= capacity[search.variables_of(present)].sum() / whole
        missing = total - beta[members].sum()
        if abs(missing) <= 1e-14 * np.abs(beta[members]).sum():
            continue
        sign, edge = (1, problem.upper) if missing > 0 else (-1, problem.lower)
        variables = search.variables_of(search.active)
        variables = variables[members[variables] & (beta[variables] != edge[variables])]
        gradient = problem.reward[variables] - search.outputs[variables % search.size]
        variables = variables[np.argsort(-sign * gradient, kind="stable")]
        room = np.abs(edge[variables] - beta[variables])
        shares = _pour(room, abs(missing))
        chosen.append(variables[shares > 0])
        values.append(np.where(shares == room, edge[variables], beta[variables] + sign * shares)[shares > 0])
    return np.concatenate(chosen), np.concatenate(values)
