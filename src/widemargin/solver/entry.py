"""The way in: merge equal rows, then solve whole or by decomposition."""

from dataclasses import replace

import numpy as np

from widemargin.kernels.gram import Gram
from widemargin.solver import small
from widemargin.solver.merging import Merger
from widemargin.solver.outer import Decomposition
from widemargin.solver.problem import Problem, Settings, Solution, Start
from widemargin.solver.search import Search

MERGE_ROWS = 3000  # from which looking for equal rows can pay


def solve(gram: Gram, problem: Problem, settings: Settings, start: Start | None = None) -> Solution:
    twins = gram.twins() if len(problem.rows) >= MERGE_ROWS and not problem.unreachable_box else None
    if twins is None:
        return _solve(gram, problem, settings, start)
    merger = Merger(problem, twins)
    if start is not None:
        start = Start(merger.merged(start.beta), None if start.outputs is None else start.outputs[merger.firsts])
    if watch := settings.watch:
        settings = replace(settings, watch=lambda gap, beta: watch(gap, merger.shared(beta)))
    solution = _solve(gram, merger.problem, settings, start)
    return solution._replace(beta=merger.shared(solution.beta), outputs=solution.outputs[merger.row_places])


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
