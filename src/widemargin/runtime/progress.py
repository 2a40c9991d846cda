"""Progress bars."""

import math
import threading
from typing import Any


class GapBar:
    """Shows how far some solves have come. Each counts for the share of its gap's digits that it has won."""

    def __init__(self, solves: int, tol: float) -> None:
        from tqdm.auto import tqdm

        self.tol, self.lock = tol, threading.Lock()
        self.first_gaps: dict[int, float] = {}
        self.shares: dict[int, float] = {}
        layout = "{desc}: {percentage:3.0f}%|{bar}| {elapsed}{postfix}"
        self.bar: Any = tqdm(total=solves, desc="fit", bar_format=layout, miniters=0)

    def show(self, solve: int, gap: float, finished: bool = False) -> None:
        with self.lock:
            first = self.first_gaps[solve] = max(min(gap, 1e6), self.first_gaps.get(solve, 2 * self.tol))
            won = math.log(first / min(max(gap, self.tol), first)) / math.log(first / self.tol)
            before = self.shares.get(solve, 0.0)
            self.shares[solve] = 1.0 if finished else max(before, 0.95 * won)
            self.bar.set_postfix_str(f"gap {gap:.1e}", refresh=False)
            self.bar.update(min(self.shares[solve] - before, self.bar.total - self.bar.n))

    def close(self) -> None:
        self.bar.close()
