"""The way in: merge equal rows, then solve whole or by decomposition."""

from dataclasses import replace

import numpy as np

from widemargin.kernels.gram import Gram
from widemargin.solver import small
from widemargin.solver.merging import Merger
from widemargin.solver.outer import Decomposition
from widemargin.solver.problem import Problem, Settings, Solution, Start, Status
from widemargin.solver.search import Search

DRIFT = 1e-10  # of the sum of sizes
MERGE_ROWS = 3000  # from which looking for equal rows can pay


def solve(gram: Gram, problem: Problem, settings: Settings, start: Start | None = None) -> Solution:
    twins = gram.twins() if len(problem.rows) >= MERGE_ROWS and not problem.unreachable_box else None
    if twins is None:
        return _feasibly(gram, problem, settings, start)
    merger = Merger(problem, twins)
    if start is not None:
        start = Start(merger.merged(start.beta), None if start.outputs is None else start.outputs[merger.firsts])
    if watch := settings.watch:
        settings = replace(settings, watch=lambda gap, beta: watch(gap, merger.shared(beta)))
    solution = _feasibly(gram, merger.problem, settings, start)
    return solution._replace(beta=merger.shared(solution.beta), outputs=solution.outputs[merger.row_places])


def _feasibly(gram: Gram, problem: Problem, settings: Settings, start: Start | None) -> Solution:
    """Solve again if the sum has drifted, as it does when the path went through far larger values than it ends on."""
    solution = _solve(gram, problem, settings, start)
    for _ in range(3):
        drift = abs(solution.beta.sum() - sum(problem.sums))
        if solution.status not in (Status.OPTIMAL, Status.ROUNDING) or drift <= DRIFT * np.abs(solution.beta).sum():
            return solution
        again = _solve(
            gram, problem, replace(settings, max_iter=settings.max_iter - solution.iterations), Start(solution.beta)
        )
        solution = again._replace(iterations=solution.iterations + again.iterations)
    return solution


def _solve(gram: Gram, problem: Problem, settings: Settings, start: Start | None) -> Solution:
    precision = small.whole_precision(gram, problem, settings)
    search = Search(gram, problem, settings, precision or gram.precisions[0])
    if start is not None:
        np.clip(start.beta, problem.lower, problem.upper, out=search.beta)
    if precision is None:
        Decomposition(search).run(start)
    elif not small.solve_whole(search, start is not None):
        Decomposition(search).run(Start(search.beta, search.outputs.copy()))
    return search.solution()
