"""svm-grid: cross-validate over powers of two of C and gamma."""

import math
import re
from collections.abc import Callable
from types import SimpleNamespace
from typing import NamedTuple

from widemargin.cli.libsvm import options as training
from widemargin.cli.libsvm.command import Flag, check_output, failing_as, finite, parse, run
from widemargin.cli.libsvm.examples import default_name, read_examples
from widemargin.files.libsvm_data import open_text
from widemargin.runtime.atomic import is_stream, replacing

USAGE = """\
Usage: widemargin svm-grid [options] [svm-train options] training_file
The last line printed is the best C, gamma and rate: the highest accuracy, or the lowest mean squared error.
  -log2c begin,end,step  the powers of two to try for C, or null (default -5,15,2)
  -log2g begin,end,step  the same for gamma (default 3,-15,-2)
  -v n                   folds (default 5)
  -scoring name          rate by a scikit-learn score, such as roc_auc; the highest wins
  -out file              where to list the rates, or null (default: the training file's name plus .out)
  -resume [file]         skip the points listed there by a run with the same data and options (default: -out)
  -png file              draw the rates
  -svmtrain, -gnuplot    accepted with a value, and without effect
"""

MOST_STEPS = 1000  # along one axis
MOST_POWER = 1000

_RESULT = re.compile(r"(?:log2c=(\S+) )?(?:log2g=(\S+) )?rate=(\S+)")


class Point(NamedTuple):
    """Powers of two; None on an axis that is not searched."""

    c: float | None
    g: float | None


def _powers(word: str) -> list[float | None]:
    if word == "null":
        return [None]
    if word.count(",") != 2:
        raise ValueError("expected begin,end,step or null")
    begin, end, step = map(finite, word.split(","))
    if max(abs(begin), abs(end)) > MOST_POWER:
        raise ValueError(f"these are powers of two, from -{MOST_POWER} to {MOST_POWER}")
    if not step or not 0 <= (end - begin) / step < MOST_STEPS:
        raise ValueError(f"the step must lead from begin to end, in at most {MOST_STEPS} values")
    return [round(begin + step * count, 10) + 0.0 for count in range(int((end - begin) / step + 1e-9) + 1)]


FLAGS = training.FLAGS | {
    "-log2c": Flag("log2c", _powers),
    "-log2g": Flag("log2g", _powers),
    **{f"-{name}": Flag(name) for name in ("scoring", "out", "resume", "png", "svmtrain", "gnuplot")},
}


def main(argv: list[str]) -> int:
    if "-resume" in argv:  # its value is optional, and the last word is the training file
        after = argv.index("-resume") + 1
        if after >= len(argv) - 1 or argv[after].startswith("-"):
            argv = [*argv[:after], "", *argv[after:]]
    return run(_search, argv, USAGE)


def _search(argv: list[str]) -> None:
    values, (data,) = parse(argv, FLAGS, files=range(1, 2))
    own = {flag.name: values.pop(flag.name, None) for word, flag in FLAGS.items() if word not in training.FLAGS}
    log2c, log2g = own["log2c"] or _powers("-5,15,2"), own["log2g"] or _powers("3,-15,-2")
    if ("cost" in values and log2c != [None]) or ("gamma" in values and log2g != [None]):
        raise ValueError("Use -log2c and -log2g. To fix C or gamma, set its range to null and then give -c or -g")
    if log2c == log2g == [None]:
        raise ValueError("-log2c and -log2g should not be null simultaneously")
    options = training.Options.checked(values)
    listing = None if own["out"] == "null" else own["out"] or default_name(data, ".out")
    for output in filter(None, (listing, own["png"])):
        check_output("can't open output file", output, data)
    if own["png"] and len(log2c) * len(log2g) < 2:
        raise ValueError("-png needs more than one point to draw")
    rates = {}
    if own["resume"] is not None:
        rates = _read_rates(own["resume"] or listing or default_name(data, ".out"), Point(log2c[0], log2g[0]))
    examples, options = read_examples(data, options)

    from widemargin.cli.libsvm.rating import Rater

    rater = Rater(examples, options, options.folds or 5, own["scoring"])
    sign = 1 if options.is_regressor and not own["scoring"] else -1

    def demerit(point: Point) -> tuple[float, ...]:
        """Of equal rates, the smallest C wins, and then the smallest gamma: the smoothest model."""
        return math.inf if math.isnan(rates[point]) else sign * rates[point], point.c or 0, point.g or 0

    best = min(rates, key=demerit, default=None)
    for g in log2g:  # the values of C at one gamma are solved together, each from the one before
        points = [Point(c, g) for c in log2c if Point(c, g) not in rates]
        Cs = [options.cost if point.c is None else 2.0**point.c for point in points]
        for point, rate in zip(points, rater.rates(Cs, options.gamma if g is None else 2.0**g), strict=True):
            rates[point] = float(f"{rate:g}")
            best = min(best or point, point, key=demerit)
            leader = ", ".join([*_words(best, lambda name, power: f"{name}={2.0**power}"), f"rate={rates[best]}"])
            print(
                "[local]", *_words(point, lambda _, power: f"{power:g}"), rates[point], f"(best {leader})", flush=True
            )
        if listing and (g == log2g[-1] or not is_stream(listing)):  # a stream is written once
            _write_rates(listing, rates)
    assert best is not None
    if math.isnan(rates[best]):
        raise ValueError("no point has a score on every fold: use fewer folds, or another -scoring")
    if own["png"]:
        _draw(own["png"], rates, best)
    print(*_words(best, lambda _, power: str(2.0**power)), rates[best])


def _words(point: Point, spell: Callable[[str, float], str]) -> list[str]:
    return [spell(name, power) for name, power in point._asdict().items() if power is not None]


def _write_rates(path: str, rates: dict[Point, float]) -> None:
    with failing_as("can't open output file", path), replacing(path) as draft, open(draft, "w") as file:
        for point, rate in rates.items():
            print(*_words(point, lambda name, power: f"log2{name}={power:.14g}"), f"rate={rate}", file=file)


def _read_rates(path: str, like: Point) -> dict[Point, float]:
    """The rates in an earlier listing, whose points must have the axes that `like` has."""
    rates = {}
    with failing_as("can't open file for resumption", path), open_text(path) as file:
        for number, line in enumerate(file, 1):
            if line.isspace():
                continue
            found = _RESULT.fullmatch(" ".join(line.split()))
            try:
                if not found or (found[1] is None, found[2] is None) != (like.c is None, like.g is None):
                    raise ValueError
                point = Point(*(None if word is None else finite(word) for word in found.groups()[:2]))
                if max(abs(power or 0) for power in point) > MOST_POWER:
                    raise ValueError
                rates[point] = float(found[3])
            except ValueError:
                raise ValueError(f"{path}, line {number}: not a result of a search like this one") from None
    return rates


def _draw(path: str, rates: dict[Point, float], best: Point) -> None:
    from matplotlib.figure import Figure

    from widemargin import plot

    results = {"mean_test_score": list(rates.values())}
    for name, powers in zip(("C", "gamma"), zip(*rates, strict=True), strict=True):
        results[f"param_{name}"] = [2.0 ** (power or 0) for power in powers]
    figure = Figure(figsize=(9, 6), layout="constrained")
    plot.search(SimpleNamespace(cv_results_=results, best_index_=list(rates).index(best)), ax=figure.add_subplot())
    with failing_as("can't open output file", path), replacing(path) as draft:
        figure.savefig(draft, format="png")
