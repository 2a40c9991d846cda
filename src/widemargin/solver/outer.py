"""The outer loop: grow the data, settle it block by block, then prove the result in float64."""

import numpy as np

from widemargin.kernels.gram import EXACT, Gram
from widemargin.solver import small
from widemargin.solver.feasible import repaired
from widemargin.solver.parking import Parking
from widemargin.solver.problem import Problem, Settings, Solution, Start
from widemargin.solver.resident import Resident
from widemargin.solver.search import Search
from widemargin.solver.selection import free_and_worst, neighbourhood
from widemargin.solver.subproblem import by_pivoting, by_smo, smo_patience, subproblem

FIRST_STAGE = 1600  # rows, at most
LOOSE = 0.3  # the gap at which a stage is done, as a share of the spread
MOST_FREE = 3000  # variables in a block of cheap values; with more, local blocks are faster
STALLED_ROUNDS = 30
PROBES = 64
WIDTH = 0.25
MID = 0.03
LOG = False


def solve(gram: Gram, problem: Problem, settings: Settings, start: Start | None = None) -> Solution:
    is_small = len(problem.rows) <= small.MOST_ROWS and len(problem.reward) ** 2 * 16 <= settings.cache_bytes
    search = Search(gram, problem, settings, EXACT if is_small else gram.precisions[0])
    if start is not None:
        np.clip(start.beta, problem.lower, problem.upper, out=search.beta)
    if is_small:
        small.solve_small(search, start is not None)
    else:
        Decomposition(search).run(start)
    return search.solution()


def _stages(problem: Problem) -> list[np.ndarray]:
    """The rows in random batches, each as large as all before it. The first has variables of every kind."""
    size = len(problem.rows)
    if size <= FIRST_STAGE:
        return [np.arange(size)]
    stage = np.zeros(size, np.uint8)
    last = int(np.ceil(np.log2(size / FIRST_STAGE)))
    shares = np.random.default_rng(0).random(size, np.float32)
    for k in range(last):
        stage += shares > 2.0 ** (k - last)
    for kind in problem.upper[:size] > 0, problem.lower[:size] < 0:
        stage[kind.nonzero()[0][:16]] = 0
    return [(stage == k).nonzero()[0] for k in range(last + 1)]


class Decomposition:
    def __init__(self, search: Search) -> None:
        self.search, self.parking, self.resident = search, Parking(search), Resident(search)
        self.spread = 1.0  # a typical distance of a gradient from its level: the scale of all loose decisions
        self.stuck = False
        search.active = search.active[:0]

    def run(self, start: Start | None) -> None:
        search = self.search
        if start is None:
            stages = _stages(search.problem)
            for count, arrivals in enumerate(stages, 1):
                self.admit(arrivals, np.concatenate(stages[:count]) if count < len(stages) else None)
                self.settle(LOOSE)
                # A subset with no solution rules one out, unless the sums change with it.
                if search.is_degenerate() and (search.problem.unreachable_box or search.problem.upper.max() == np.inf):
                    return
        else:
            self.resume(start)
            self.settle(LOOSE)
        self.parking.wake_likely(self.width())
        self.settle(MID)
        self.parking.wake_likely(self.width())
        self.settle(0)
        if search.settings.checked:
            self.prove()

    def admit(self, arrivals: np.ndarray, present: np.ndarray | None) -> None:
        search, parking = self.search, self.parking
        if parking.lots:
            parking.wake_likely(self.width())
        search.outputs[arrivals] = search.fresh_outputs(arrivals, search.precision)
        parking.activate(arrivals)
        self.meet_sums(arrivals, present)

    def resume(self, start: Start) -> None:
        search = self.search
        self.parking.activate(np.arange(search.size))
        if start.outputs is None or search.settings.checked:
            search.outputs[:] = search.fresh_outputs(search.active, search.precision)
        else:
            change = (search.beta - start.beta).reshape(search.layers, -1).sum(axis=0)
            clipped = change.nonzero()[0]
            search.outputs[:] = start.outputs + search.product(
                search.active, clipped, change[clipped], search.precision
            )
        search.recompute_objective()
        self.meet_sums(search.active, None)

    def meet_sums(self, arrivals: np.ndarray, present: np.ndarray | None) -> None:
        search = self.search
        if any(search.problem.sums) or arrivals is search.active:
            search.move(*repaired(search, present))
        search.survey()
        slacks = np.abs(search.slacks(arrivals[:: 1 + len(arrivals) // 1000]))
        self.spread = float(np.mean(slacks, where=slacks < np.inf)) if len(slacks) else self.spread

    def scale(self) -> float:
        problem = self.search.problem
        if problem.rescaled:
            return min(self.spread, self.search.unit / problem.unit)
        return min(self.spread, self.search.largest_reward or np.inf)

    def width(self) -> float:
        """The slack beyond which a row is unlikely to move soon."""
        scale = self.scale() if not self.search.problem.rescaled else max(self.scale(), self.search.gap / 2)
        return max(WIDTH * min(self.search.gap, 2 * scale), 0.05 * scale, 2 * self.search.goal)

    def settle(self, looseness: float) -> None:
        """Solve the problem on the active rows, to `tol` or to that share of the spread."""
        search, best, idle = self.search, np.inf, 0
        while True:
            search.survey()
            search.report()
            goal = max(search.goal, looseness * self.scale())
            if search.precision is not EXACT and search.noise > 2 * max(self.scale(), search.gap):
                self.sharpen()
                continue
            if search.gap <= goal or self.stuck or search.must_stop() or search.margin_vanished():
                return
            best, idle = (search.gap, 0) if search.gap < 0.9 * best else (best, idle + 1)
            stalled = idle > STALLED_ROUNDS and search.gap < 100 * max(search.noise, search.rounding)
            if search.precision is EXACT and stalled:
                self.stuck = True
            elif not self.improve(goal) or (stalled and idle > 50 * STALLED_ROUNDS):
                self.stuck = search.precision is EXACT
                self.sharpen()
                best, idle = np.inf, 0

    def improve(self, goal: float) -> bool:
        """Solve one block. Returns whether the precision was enough for it."""
        search, resident = self.search, self.resident
        if search.free and search.output_precision is search.precision:
            self.parking.park(self.width(), 0.15)
        most_free = min(0.8 * resident.capacity, MOST_FREE if resident.is_cheap else np.inf)
        if search.free <= most_free or resident.capacity == len(search.beta) <= MOST_FREE:
            wanted, share = free_and_worst(search, resident.capacity), 0.1
        else:
            wanted, share = neighbourhood(search, resident.capacity), 0.02
        variables = resident.load(wanted, self.parking.is_active)
        part = subproblem(search, variables, resident.matrix, resident.stride)
        goal = max(share * search.gap, 0.9 * goal)
        done = by_smo(search, part, goal, smo_patience(search, len(variables))) or search.must_stop()
        if not done and search.precision is EXACT:
            by_pivoting(search, part, max(0.01 * goal, search.rounding))
        moved = bool((part.beta != search.beta[variables]).any())
        known = part.gradient[: len(variables)] if search.output_precision is search.precision else None
        gain = search.move(variables, part.beta, known)
        if LOG:
            print(
                f"gap {search.gap:.3g} sp {self.spread:.2g} A {len(search.active)} W {len(variables)} free {search.free} it {search.iterations} {search.precision.word.__name__} {search.output_precision.word.__name__} noise {search.noise:.1g} lots {len(self.parking.lots)}"
            )
        return moved if search.precision is EXACT else done and gain > 0

    def sharpen(self) -> None:
        """Go over to the next precision, if there is one."""
        search = self.search
        if search.precision is not EXACT:
            precisions = search.gram.precisions
            search.precision = search.output_precision = precisions[precisions.index(search.precision) + 1]
            del self.resident
            self.resident = Resident(search)
            self.parking.wake_afresh()
            search.recompute_objective()

    def make_exact(self) -> None:
        """Recompute in float64 the rows that are near moving, and learn from them how far off the others are."""
        search, parking = self.search, self.parking
        slacks = search.slacks(search.active)
        order = np.argsort(slacks)
        near = int(np.count_nonzero(slacks <= 10 * search.goal))
        rows = search.active[np.concatenate([order[:near], order[near :: 1 + (len(order) - near) // PROBES]])]
        rough = search.outputs[rows]
        errors = self.correct(rows) / (search.sizes[rows] + 1e-300)
        per_size = max(4 * np.abs(errors).max(initial=0), 0.1 * search.precision.error * search.weight)
        del rough
        parking.errors = per_size * search.sizes
        search.survey()
        is_done = np.zeros(search.size, bool)
        is_done[rows] = True
        parking.park(np.where(is_done[search.active], np.inf, 2 * search.gap + parking.errors[search.active]))
        self.correct(search.active[~is_done[search.active]])
        search.output_precision = EXACT
        if LOG:
            print("exact", near, len(search.active), per_size, search.noise)

    def correct(self, rows: np.ndarray) -> np.ndarray:
        search = self.search
        exact = search.fresh_outputs(rows, EXACT)
        errors, search.outputs[rows] = exact - search.outputs[rows], exact
        search.objective += float((search.row_totals()[rows] * errors).sum()) / 2
        return errors

    def prove(self) -> None:
        """Go on until every row is content: the active ones in float64, the parked ones by more than their error."""
        search, parking = self.search, self.parking
        exact_in = None
        while True:
            iterations = search.iterations
            if exact_in is not search.precision:
                parking.errors = 0.0
            parking.wake_unproven(self.width() if exact_in is None else 2 * search.goal)
            self.settle(0)
            if search.iterations == iterations and exact_in is search.precision:
                return
            if exact_in is not search.precision:
                self.make_exact()
                exact_in = search.precision
                self.settle(0)
