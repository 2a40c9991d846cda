"""svm-scale: map each feature's range onto a common interval."""

import sys

import numpy as np

from widemargin.cli.libsvm.command import Flag, check_output, failing_as, finite, parse, run, warn
from widemargin.files.libsvm_data import format_rows, read_libsvm
from widemargin.files.libsvm_range import FeatureRanges, LabelRange, read_ranges, write_ranges

USAGE = """\
Usage: widemargin svm-scale [options] data_file
Writes the scaled rows to standard output.
  -l lower        what each feature's minimum becomes (default -1)
  -u upper        what each feature's maximum becomes (default 1)
  -y lower upper  scale the labels too
  -s range_file   save the ranges
  -r range_file   use saved ranges, and their limits, in place of this file's
"""

FLAGS = {
    "-l": Flag("lower", finite),
    "-u": Flag("upper", finite),
    "-y": Flag("labels", lambda lower, upper: (finite(lower), finite(upper)), words=2),
    "-s": Flag("save"),
    "-r": Flag("restore"),
}


def main(argv: list[str]) -> int:
    return run(_scale, argv, USAGE)


def _scale(argv: list[str]) -> None:
    options, (data,) = parse(argv, FLAGS, files=range(1, 2))
    target = options.get("lower", -1.0), options.get("upper", 1.0)
    if any(lower >= upper for lower, upper in (target, options.get("labels", target))):
        raise ValueError("inconsistent lower/upper specification: a lower limit must be below its upper limit")
    if "save" in options and "restore" in options:
        raise ValueError("cannot use -r and -s simultaneously")
    if "save" in options:
        check_output("can't open file", options["save"], data)

    with failing_as("can't open file", data):
        X, y = read_libsvm(data)
    features, labels = FeatureRanges.of(X, target), None
    if "restore" in options:
        varying = features.indices
        with failing_as("can't open file", options["restore"]):
            features, labels = read_ranges(options["restore"])
        if len(dropped := np.setdiff1d(varying, features.indices)):
            listed = ", ".join(map(str, dropped[:10])) + (f" and {len(dropped) - 10} more" if len(dropped) > 10 else "")
            warn(f"features that vary in {data} but have no range in {options['restore']} are left out: {listed}")
    if labels is None and "labels" in options:
        labels = LabelRange(options["labels"], (y.min(), y.max()))
    if labels:
        y = labels.scale(y)

    rows = entries = 0
    for block in features.scale(X):
        sys.stdout.writelines(format_rows(block, y[rows : rows + block.shape[0], None], "%g"))
        rows, entries = rows + block.shape[0], entries + block.nnz
    if "save" in options:
        with failing_as("can't open file", options["save"]):
            write_ranges(options["save"], features, labels)
    if entries > X.nnz:
        warn(f"scaling raised the number of entries from {X.nnz} to {entries}; -l 0 keeps non-negative data sparse")
