"""Fits on two local threads and on two one-thread Dask workers, and what the cluster's traffic costs.

    python benchmarks/cluster.py covtype-dense-200k fashion-60k [--rows N] [--project]

X is on the workers, and the code is compiled, before the clock starts. With --project, a two-class workload is also
fitted on a quarter of its rows, and the cost model of docs/scaling-out.md is carried on from the two sizes.
"""

import math
import time
from collections import Counter
from typing import Any
from unittest import mock

import dask.array as da
import numpy as np
from distributed import Client, LocalCluster, wait
from measuring import parser_for, record
from workloads import chosen

import widemargin
from widemargin.backends.cluster import spread
from widemargin.backends.cluster.team import Team
from widemargin.kernels.tiled import TiledGram

WORKERS = 2


def seconds_of(call: Any, *arguments: Any) -> float:
    start = time.perf_counter()
    call(*arguments)
    return time.perf_counter() - start


def local_costs(model: Any, X: np.ndarray, y: np.ndarray) -> dict[str, float]:
    """The seconds of a local fit; for a single machine, also those in products and those in everything else."""
    products, product = [], TiledGram.product

    def timed(*arguments: Any) -> np.ndarray:
        start, values = time.perf_counter(), product(*arguments)
        products.append(time.perf_counter() - start)
        return values

    with mock.patch.object(TiledGram, "product", timed):
        seconds = seconds_of(model.fit, X, y)
    parts = {"products": sum(products), "driver": seconds - sum(products), "rounds": len(products)}
    return {"threads": seconds} | ({} if np.ndim(model.objective_) else parts)


def cluster_costs(model: Any, X: da.Array, y: np.ndarray) -> dict[str, float]:
    """The seconds of a fit on the cluster, and the messages and bytes between the driver and the workers."""
    exchanges, exchange = [], Team._exchange

    def counted(team: Team, requests: dict[int, bytes]) -> list[Any]:
        replies = exchange(team, requests)
        received = sum(getattr(reply, "nbytes", 0) for reply in replies)
        exchanges.append(Counter(messages=len(requests), sent=sum(map(len, requests.values())), received=received))
        return replies

    with mock.patch.object(Team, "_exchange", counted):
        seconds = seconds_of(model.fit, X, y)
    return {"workers": seconds, **sum(exchanges, Counter())}


def on_workers(client: Client, X: np.ndarray) -> da.Array:
    parts = np.array_split(X, 4 * WORKERS)
    futures = client.scatter(parts, hash=False, direct=True)
    chunks = [da.from_delayed(future, part.shape, X.dtype) for future, part in zip(futures, parts, strict=True)]
    wait(array := da.concatenate(chunks).persist())
    return array


def compare(client: Client, name: str, model: Any, X: np.ndarray, y: np.ndarray) -> dict[str, float]:
    costs, objective = local_costs(model, X, y), np.sum(model.objective_)
    costs |= cluster_costs(model, on_workers(client, X), y)
    print(f"{name}, {len(X):,} rows: workers take {costs['workers'] / costs['threads']:.2f} times as long")
    print(f"  objectives {objective:.9g} and {np.sum(model.objective_):.9g}; {len(model.support_):,} support vectors")
    print("  " + ", ".join(f"{part} {value:.4g}" for part, value in costs.items()), flush=True)
    return costs


def prices() -> tuple[float, float]:
    """The seconds that a message takes, and a byte in one of a megabyte."""
    X = spread(da.ones((2000, 125), chunks=1000))
    small, large = (np.median([seconds_of(X.fetch, np.arange(rows)) for _ in range(100)]) for rows in (1, 1000))
    return float(small), float(large - small) / 1e6


def project(small: dict[str, float], large: dict[str, float], rows: int) -> None:
    """Each cost goes on growing with the power of the rows that it showed. Only replies do not grow with workers."""
    message, byte = prices()
    powers = {part: math.log(large[part] / small[part], 4) for part in large}
    print(f"  a message takes {message * 1e3:.2f} ms, and a megabyte {byte * 1e9:.2f} ms")
    print("  powers: " + ", ".join(f"{part} {power:.2f}" for part, power in powers.items()))
    for size in rows, 10**6, 10**7:
        at = {part: large[part] * (size / rows) ** powers[part] for part in large}
        alone = at["driver"] + at["products"]
        print(f"  projected for {size:,} rows: {alone:,.1f} s on {WORKERS} threads", end="")
        for workers in WORKERS, 8, 64:
            more = workers / WORKERS
            traffic = more * (at["messages"] * message + at["sent"] * byte) + at["received"] * byte
            seconds = at["driver"] + at["products"] / more + traffic
            print(f"; {seconds:,.1f} s ({alone / seconds:.2f}x) on {workers} workers", end="")
        print()


def main() -> None:
    parser = parser_for(__doc__)
    parser.add_argument("workloads", nargs="+")
    parser.add_argument("--rows", type=int, help="use only so many")
    parser.add_argument("--project", action="store_true")
    options = parser.parse_args()
    cluster = LocalCluster(n_workers=WORKERS, threads_per_worker=1, host="127.0.0.1", dashboard_address=None)
    with cluster, Client(cluster) as client:
        for name, work in chosen(options.workloads).items():
            X, y = (part[: options.rows] for part in work.load(options.data))
            model = getattr(widemargin, work.estimator)(**work.params, n_jobs=WORKERS)
            model.fit(X[:8000], y[:8000]).fit(on_workers(client, X[:8000]), y[:8000])
            costs = compare(client, name, model, X, y)
            record(options.json, "cluster", name, rows=len(X), **costs)
            if options.project and "products" in costs:
                project(compare(client, name, model, X[: len(X) // 4], y[: len(X) // 4]), costs, len(X))


if __name__ == "__main__":
    main()
