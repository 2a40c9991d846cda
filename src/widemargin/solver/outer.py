"""The outer loop: grow the data, settle it block by block, then prove the result in float64."""

from dataclasses import replace

import numpy as np

from widemargin.kernels.gram import EXACT, Precision
from widemargin.solver import coordinates
from widemargin.solver.feasible import repaired
from widemargin.solver.parking import Parking
from widemargin.solver.problem import Problem, Start
from widemargin.solver.proof import prove
from widemargin.solver.rescue import Rescue
from widemargin.solver.rounds import Rounds
from widemargin.solver.search import Search

FIRST_STAGE = 1600  # rows, at most
LOOSE = 0.6  # the gap at which a stage is done, as a share of the scale
NEARLY = 0.05  # and that at which all parked rows are looked at,
WAKE_SHARE = 0.08  # unless this share of what they showed last time is more
SURPRISE = 2.0  # of the scale: a gap among woken rows that calls for another look
LOCAL_SURPRISE = 0.5  # less where rounds are many
MOST_WAKES = 10
WIDTH = 0.25  # of the gap, and
LEAST_WIDTH = 0.2  # of the scale: the slack that keeps a row active
CROWDED_WIDTH = 0.08  # less where rounds are many
STALLED_ROUNDS = 30
LEAST_CACHE = 32 << 20  # bytes, for a stiff problem: with smaller blocks it would never end
RETRIES = 16  # after rounding has stopped a solve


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
        self.search, self.parking = search, Parking(search)
        self.rounds = Rounds(search, self.parking)
        self.rescue, self.is_whole, self.retries = Rescue(search), False, RETRIES
        self.spread = 1.0  # a typical distance of a gradient from its level: the scale of all loose decisions
        search.active = search.active[:0]

    def run(self, start: Start | None) -> None:
        search = self.search
        if start is None and coordinates.applies(search):
            coordinates.descend(search)
            start = Start(search.beta)
        if start is None:
            stages = _stages(search.problem)
            for count, arrivals in enumerate(stages, 1):
                self.admit(arrivals, np.concatenate(stages[:count]) if count < len(stages) else None)
                self.settle(LOOSE)
                if self.is_whole:
                    break
                # A subset with no solution rules one out, unless the sums change with it.
                if search.is_degenerate() and (search.problem.unreachable_box or search.problem.upper.max() == np.inf):
                    return
        else:
            self.resume(start)
            self.settle(LOOSE)
        self.calm()
        self.settle(0)
        if search.settings.checked:
            prove(search, self.parking, lambda: self.settle(0), self.width)

    def calm(self) -> None:
        """Settle loosely and wake the parked rows, until they hold no surprise that would undo finer work."""
        search = self.search
        self.parking.wake_likely(self.width())
        search.survey()
        for _ in range(MOST_WAKES):
            self.settle(NEARLY, WAKE_SHARE * search.gap)
            self.parking.wake_unproven(self.width())
            search.survey()
            if search.stuck or search.gap <= (LOCAL_SURPRISE if self.rounds.is_local() else SURPRISE) * self.scale():
                return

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
        self.measure_spread(arrivals)

    def measure_spread(self, arrivals: np.ndarray) -> None:
        slacks = np.abs(self.search.slacks(arrivals[:: 1 + len(arrivals) // 1000]))
        self.spread = float(np.mean(slacks, where=slacks < np.inf)) if len(slacks) else self.spread

    def scale(self) -> float:
        problem = self.search.problem
        if problem.rescaled:
            return min(self.spread, self.search.unit / problem.unit)
        return min(self.spread, self.search.largest_reward or np.inf)

    def width(self) -> float:
        """The slack beyond which a row is unlikely to move soon."""
        scale = self.scale() if not self.search.problem.rescaled else max(self.scale(), self.search.gap / 2)
        least = CROWDED_WIDTH if self.search.free > self.rounds.most_free else LEAST_WIDTH
        return max(WIDTH * min(self.search.gap, 2 * scale), least * scale, 2 * self.search.goal)

    def settle(self, looseness: float, enough: float = 0.0) -> None:
        """Solve the problem on the active rows, to `tol`, to that share of the spread or to a gap of `enough`."""
        search, best, idle = self.search, np.inf, 0
        if search.stuck and self.retries:  # rows that have come since may still have far to go
            search.stuck, self.retries = False, self.retries - 1
        while True:
            search.survey()
            search.report()
            goal = max(search.goal, looseness * self.scale(), enough)
            if search.precision is not EXACT and search.noise > 2 * max(self.scale(), search.gap):
                self.sharpen()
                continue
            if search.gap <= goal or search.stuck or search.must_stop() or search.is_degenerate():
                return
            if (search.has_crawled or idle > STALLED_ROUNDS) and search.settings.cache_bytes < LEAST_CACHE:
                search.settings = replace(search.settings, cache_bytes=LEAST_CACHE)
                self.rounds, self.rescue = Rounds(search, self.parking), Rescue(search)
            if self.rescue.is_due() and self.restart():
                best, idle = np.inf, 0
                continue
            best, idle = (search.gap, 0) if search.gap < 0.9 * best else (best, idle + 1)
            patience = STALLED_ROUNDS * (1 if search.precision is EXACT else 50)  # `noise` overstates rough errors
            stalled = idle > patience and search.gap < 100 * max(search.noise, search.rounding)
            if stalled or not self.rounds.run(goal, self.width()):
                self.sharpen()
                best, idle = np.inf, 0

    def restart(self) -> bool:
        """Go on from the interior-point method's answer, on all rows, if it has one."""
        search = self.search
        self.rounds.resident.release()
        if (beta := self.rescue.attempt()) is None:
            return False
        search.beta[:], self.is_whole = beta, True
        search.forget_support()
        self.parking.activate(np.arange(search.size))
        self.use(EXACT)
        self.meet_sums(search.active, None)
        self.rounds.level_free_variables()
        search.survey()
        self.measure_spread(search.active)
        return True

    def use(self, precision: Precision) -> None:
        search = self.search
        search.precision, search.output_precision, search.allowance = precision, precision, 0.0
        self.rounds = Rounds(search, self.parking)
        self.parking.wake_afresh()
        search.recompute_objective()

    def sharpen(self) -> None:
        """Go over to the next precision. After float64 there is none, and the solve is stuck."""
        search = self.search
        search.stuck = search.precision is EXACT
        if not search.stuck:
            ladder = search.gram.precisions
            self.use(ladder[ladder.index(search.precision) + 1])
