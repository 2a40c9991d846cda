"""Time and memory of reading a table, from ten thousand rows to a million.

    python benchmarks/reading.py [csv] [csv-comma] [parquet] [libsvm]

"whole" is what `widemargin train` does before it fits: read, sort the columns, encode and scale. "chunks" is what
`widemargin predict` does beside the kernel values. Each runs in a process of its own, and memory is its peak less
that after the imports (as Linux counts it).
"""

import multiprocessing
import resource
import sys
import tempfile
import time
from pathlib import Path

import numpy as np
import pandas as pd
import pyarrow as pa
from pyarrow import csv, parquet

from widemargin.files.preparation import Gaps, learn_encoding
from widemargin.files.scaling import Scaling
from widemargin.files.table_reading import ReadOptions, iter_table, read_table

SIZES = (10_000, 100_000, 1_000_000)
FORMS = ("csv", "csv-comma", "parquet", "libsvm")


def write(form: str, rows: int, path: str) -> None:
    """Eight numeric columns; in a table also a category, a class, and a gap in one cell of a hundred."""
    rng = np.random.default_rng(0)
    numbers = rng.normal(size=(rows, 8)).round(4)
    if form == "libsvm":
        np.savetxt(path, numbers, fmt="1 " + " ".join(f"{j}:%g" for j in range(1, 9)))
        return
    numbers[rng.random(numbers.shape) < 0.01] = np.nan
    frame = pd.DataFrame(numbers).add_prefix("x")
    frame["site"] = rng.choice(["north", "south", "east"], rows)
    frame["kind"] = rng.choice(["yes", "no"], rows)
    if form == "parquet":
        parquet.write_table(pa.table(frame), path)
        return
    csv.write_csv(pa.table(frame), path, csv.WriteOptions(quoting_style="none"))
    if form == "csv-comma":
        Path(path).write_bytes(Path(path).read_bytes().translate(bytes.maketrans(b",.", b";,")))


def measure(path: str, is_whole: bool) -> tuple[float, float]:
    """Seconds and megabytes."""
    before, start = resource.getrusage(resource.RUSAGE_SELF).ru_maxrss, time.perf_counter()
    encoding = scaling = None
    for table in [read_table(path, ReadOptions())] if is_whole else iter_table(path, ReadOptions()):
        encoding = encoding or learn_encoding(table, len(table.names) - 1, {}, [])[0]
        X = encoding.encode(table, Gaps())
        scaling = scaling or Scaling.learn(X)
        scaling.apply(X)
    return time.perf_counter() - start, (resource.getrusage(resource.RUSAGE_SELF).ru_maxrss - before) / 1024


def main() -> None:
    print(f"{'form':10} {'rows':>10} {'whole s':>8} {'MB':>6} {'chunks s':>9} {'MB':>6}")
    processes = multiprocessing.get_context("fork").Pool(1, maxtasksperchild=1)
    with tempfile.TemporaryDirectory() as folder, processes as pool:
        path = f"{folder}/data"
        for form in sys.argv[1:] or FORMS:
            for rows in SIZES:
                pool.apply(write, (form, rows, path))
                whole, chunks = pool.apply(measure, (path, True)), pool.apply(measure, (path, False))
                print(f"{form:10} {rows:10,} {whole[0]:8.2f} {whole[1]:6.0f} {chunks[0]:9.2f} {chunks[1]:6.0f}")


if __name__ == "__main__":
    main()
