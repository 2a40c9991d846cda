"""Write docs/performance.md and its chart from the log that the other benchmarks' `--json` appends to.

    python benchmarks/report.py results.jsonl

Of repeated measurements, the last counts.
"""

import argparse
import json
import math
from collections import defaultdict
from collections.abc import Iterable, Iterator
from pathlib import Path
from statistics import geometric_mean
from typing import Any, NamedTuple

from matplotlib.figure import Figure
from matplotlib.ticker import LogLocator, NullFormatter

Record = dict[str, Any]

OURS = "widemargin float64"
PEERS = {"sklearnex": "Intel", "sklearn": "scikit-learn", "liblinear": "LIBLINEAR"}
HEADLINE = ("binary", "multiclass", "family", "sparse")
TOL = 1.1e-3  # as race.py allows


class Race(NamedTuple):
    ours: Record
    peers: list[Record]

    def best(self, measure: str) -> Record:
        return min(self.peers, key=lambda peer: peer[measure] or math.inf)

    def ratio(self, measure: str) -> float:
        return (self.best(measure)[measure] or math.nan) / self.ours[measure]

    @property
    def is_cut_short(self) -> bool:
        """Whether every peer was stopped, so that the fit ratio is a lower bound and there is no other."""
        return self.best("fit")["predict"] is None


def read(log: Path) -> dict[str, list[Record]]:
    records = [json.loads(line) for line in log.read_text().splitlines()]
    if len({(r["hardware"]["cpu"], r["hardware"]["cores"]) for r in records}) != 1:
        raise SystemExit(f"{log} must hold measurements from exactly one kind of machine")
    by_benchmark = defaultdict(list)
    for record in {(r["benchmark"], r["name"], r.get("runner")): r for r in records}.values():
        by_benchmark[record["benchmark"]].append(record)
    return by_benchmark


def races_in(records: list[Record]) -> list[Race]:
    races = (
        Race(ours, [r for r in records if r["name"] == ours["name"] and r is not ours])
        for ours in records
        if ours["runner"] == OURS
    )
    return [race for race in races if race.peers]


def duration(seconds: float) -> str:
    if seconds >= 100:
        return f"{seconds:.0f} s"
    unit, size = ("s", 1) if seconds >= 0.9995 else ("ms", 1e-3) if seconds >= 0.9995e-3 else ("µs", 1e-6)
    return f"{seconds / size:.3g} {unit}"


def peer_name(record: Record) -> str:
    module, *settings = record["runner"].split()
    return PEERS.get(module, module) + (f" {settings[0]}" if module == "sklearnex" else "")


def kkt(record: Record) -> str:
    return "infeasible" if record["kkt"] is None else f"{record['kkt']:.1e}"


def table(header: str, rows: Iterable[Iterable[Any]]) -> str:
    names = header.split(" | ")
    return "\n".join("| " + " | ".join(map(str, row)) + " |" for row in [names, ["---"] * len(names), *rows])


def command(script: str, *arguments: str) -> str:
    return f"```sh\n{' '.join(['python', f'benchmarks/{script}.py', *arguments])} --json results.jsonl\n```"


def by_group(races: list[Race]) -> dict[str, list[Race]]:
    groups = defaultdict(list)
    for race in races:
        groups[race.ours["group"]].append(race)
    return groups


def summary_row(group: str, races: list[Race]) -> list[Any]:
    fits, predicts = [race.ratio("fit") for race in races], [r.ratio("predict") for r in races if not r.is_cut_short]
    over = "over " * any(race.is_cut_short for race in races)
    ratios = [f"{over}{ratio:.1f}x" for ratio in (geometric_mean(fits), min(fits))]
    ratios += [f"{ratio:.1f}x" for ratio in (geometric_mean(predicts), min(predicts))] if predicts else ["", ""]
    missed = [race.ours["name"] for race in races if race.ours["kkt"] is None or race.ours["kkt"] > TOL]
    return [group, len(races), *ratios, ", ".join(missed) or "none"]


def outline(record: Record) -> list[str]:
    return [record["name"], "{:,} x {:,}".format(*record["shape"]), duration(record["fit"])]


def race_row(race: Race) -> list[str]:
    ours, peer, head = race.ours, race.best("fit"), outline(race.ours)
    if race.is_cut_short:
        versus = f"stopped at {duration(peer['fit'])}", f"**over {race.ratio('fit'):.1f}x**"
        memory = f"{ours['peak_mb']:,.0f} / over {min(stopped['peak_mb'] for stopped in race.peers):,.0f}"
        return [*head, *versus, duration(ours["predict"]), memory, f"{ours['score']:.4f}", kkt(ours)]
    return [
        *head,
        f"{duration(peer['fit'])}, {peer_name(peer)}",
        f"**{race.ratio('fit'):.1f}x**",
        f"{duration(ours['predict'])}, {race.ratio('predict'):.1f}x",
        f"{ours['peak_mb']:,.0f} / {peer['peak_mb']:,.0f}",
        f"{ours['score']:.4f} / {peer['score']:.4f}",
        kkt(ours),
    ]


def race_sections(races: list[Race]) -> Iterator[str]:
    groups = by_group(races)
    yield "## Against the fastest peer"
    yield (
        "Each ratio is the time of the fastest peer over ours, so above 1 widemargin is faster. The peers are Intel's "
        "scikit-learn-intelex in float64 and float32, scikit-learn where it might win, and for linear kernels "
        "LIBLINEAR, which solves an easier problem. widemargin gets float64 input and its defaults. "
        "Means are geometric. On a shared machine, a time varies by a third from run to run. "
        "*Not optimal* goes by the float64 certificate."
    )
    yield command("race", *groups)
    for race in races:
        if race.is_cut_short:
            patience = race.best("fit")["fit"] / race.ours["fit"]
            yield (
                f"{race.ours['name']} was raced apart, with `--patience {patience:.0f}`, which stopped every peer. "
                "Their time and memory there are lower bounds."
            )
    yield "![Fit and predict speed on each workload, relative to the fastest peer](images/performance.png)"
    header = "Group | Workloads | Fit, mean | Fit, least | Predict, mean | Predict, least | Not optimal"
    if all(group in groups for group in HEADLINE):
        summed = {" + ".join(HEADLINE): [race for group in HEADLINE for race in groups[group]]}
    else:
        summed = {}
    yield table(header, (summary_row(*item) for item in (summed | groups).items()))
    yield (
        "Below, predict is for up to 10,000 rows. Peak memory is of the whole process, data included; it and the score "
        "are ours / the fastest peer's. KKT is our largest violation, recomputed independently in float64."
    )
    header = "Workload | Rows x columns | Fit | Fastest peer | Ratio | Predict | Peak MB | Score | KKT"
    if tuned := [race for race in races if race.ours["group"] != "untuned"]:
        yield table(header, map(race_row, tuned))
    if "untuned" in groups:
        yield "### Untuned workloads"
        yield "The solver was developed against the workloads above. These were held out."
        yield table(header, map(race_row, groups["untuned"]))


def alone_sections(records: list[Record]) -> Iterator[str]:
    yield "## Without a peer"
    yield command("race", "--alone", *(r["name"] for r in records))
    rows = ((*outline(r), duration(r["predict"]), f"{r['peak_mb']:,.0f}", f"{r['score']:.4f}", kkt(r)) for r in records)
    yield table("Workload | Rows x columns | Fit | Predict | Peak MB | Score | KKT", rows)


def losses(races: list[Race], waits: list[Record]) -> Iterator[list[str]]:
    for race in races:
        for measure in "fit", "predict":
            if race.ratio(measure) < 1:
                peer = race.best(measure)
                times = duration(race.ours[measure]), duration(peer[measure])
                yield [f"{race.ours['name']}, {measure}", *times, peer_name(peer)]
        if not race.is_cut_short and (peer := race.best("fit"))["peak_mb"] < race.ours["peak_mb"]:
            sizes = (f"{record['peak_mb']:,.0f} MB" for record in (race.ours, peer))
            yield [f"{race.ours['name']}, peak memory", *sizes, peer_name(peer)]
    for wait in waits:
        if wait["ours"] > wait["theirs"]:
            yield [wait["name"], duration(wait["ours"]), duration(wait["theirs"]), "scikit-learn"]


def floor_sections(records: list[Record]) -> Iterator[str]:
    yield "## Distance from the floor"
    yield (
        "Certifying an optimum takes about rows x support vectors kernel values. The floor is that count at the rate "
        "that `TiledGram.product` reaches on the same data, in its fastest precision. "
        "Linear fits go through w and have none."
    )
    rows = (
        (r["name"], f"{r['support']:,}", duration(r["floor"]), duration(r["fit"]), f"{r['fit'] / r['floor']:.1f}")
        for r in records
    )
    yield table("Workload | Support vectors | Floor | Fit | Fit / floor", rows)


def scaling_sections(records: list[Record]) -> Iterator[str]:
    yield "## Threads"
    yield (
        "The serial share is the part of a one-thread fit that, by Amdahl's law, more threads did not shorten. "
        "It is mostly the choice of each round's blocks, and SMO on a lone block. The last column is the most that "
        "this share would leave to 16 cores: a projection, and not a measurement."
    )
    yield command("scaling", *(r["name"] for r in records))
    rows = (
        (
            r["name"],
            duration(r["one"]),
            r["threads"],
            duration(r["many"]),
            f"{r['one'] / r['many']:.2f}x",
            f"{r['serial']:.0%}",
            f"{16 / (1 + 15 * max(r['serial'], 0)):.1f}x",
        )
        for r in records
    )
    yield table("Workload | One thread | Threads | Fit | Speed-up | Serial share | Limit on 16 cores", rows)


def latency_sections(records: list[Record]) -> Iterator[str]:
    yield "## Small jobs"
    yield "The first fit after installing compiles for the CPU. Later processes load the result from disk."
    yield command("latency")
    rows = ((r["name"], duration(r["ours"]), duration(r["theirs"])) for r in records)
    yield table("Job | widemargin | scikit-learn", rows)


def unscaled_sections(records: list[Record]) -> Iterator[str]:
    yield "## Unscaled data"
    yield "Default settings, on columns as published and on standardised ones. KKT is that of the raw fit."
    yield command("unscaled")
    rows = ((r["name"], duration(r["scaled"]), duration(r["raw"]), kkt(r)) for r in records)
    yield table("Data, kernel | Scaled | Raw | KKT", rows)


def sweep_sections(records: list[Record]) -> Iterator[str]:
    sweep = max(records, key=lambda record: sum(record["counts"].values()))
    total = sum(sweep["counts"].values())
    yield "## Random hard problems"
    yield (
        f"{total:,} seeded problems cross every formulation and kernel with C from 1e-4 to 1e8, gamma from 1e-6 "
        "to 1e3, scales, offsets, weights and storage. An independent certificate judges each fit."
    )
    yield command("sweep", sweep["name"])
    rows = (
        (verdict.capitalize() if verdict.isupper() else verdict, f"{n:,}", f"{n / total:.2%}")
        for verdict, n in sweep["counts"].items()
    )
    yield table("Outcome | Problems | Share", rows)


def page(records: dict[str, list[Record]]) -> Iterator[str]:
    machine = next(iter(records.values()))[-1]["hardware"]
    versions = ", ".join(f"{name} {version}" for name, version in machine["versions"].items())
    yield "# Performance"
    yield (
        f"Measured on {machine['cores']} cores of {machine['cpu']} (BLAS kernel {machine['blas']}), with {versions}. "
        "`benchmarks/report.py` writes this page; [benchmarks/README.md](../benchmarks/README.md) "
        "gives the method and data."
    )
    if races := races_in(records["race"]):
        yield from race_sections(races)
    raced = {race.ours["name"] for race in races}
    if alone := [r for r in records["race"] if r["runner"] == OURS and r["name"] not in raced]:
        yield from alone_sections(alone)
    if lost := list(losses(races, records["latency"])):
        yield "## Where widemargin loses"
        yield table("Case | widemargin | Peer | Which", lost)
    for sections, found in (
        (floor_sections, [record for record in records["race"] if record["floor"]]),
        (scaling_sections, records["scaling"]),
        (latency_sections, records["latency"]),
        (unscaled_sections, records["unscaled"]),
        (sweep_sections, records["sweep"]),
    ):
        if found:
            yield from sections(found)


def chart(races: list[Race]) -> Figure:
    races = [race for group in by_group(races).values() for race in group]
    figure = Figure((9, 1.1 + 0.22 * len(races)), layout="constrained")
    names = [f"{race.ours['group']}: {race.ours['name']}" for race in races]
    for axes, measure in zip(figure.subplots(1, 2, sharex=True, sharey=True), ("fit", "predict"), strict=True):
        ratios = [race.ratio(measure) for race in races]
        colours = ["#2166ac" if ratio >= 1 else "#d6604d" for ratio in ratios]
        bars = axes.barh(names, [ratio - 1 for ratio in ratios], left=1, color=colours)
        labels = [f"{'over ' * race.is_cut_short}{ratio:.1f}x" for race, ratio in zip(races, ratios, strict=True)]
        axes.bar_label(bars, labels, padding=3, fontsize=8)
        axes.axvline(1, color="black", linewidth=0.8)
        axes.set(xscale="log", title=measure.capitalize(), xlabel="times the fastest peer's speed")
        axes.xaxis.set(
            major_locator=LogLocator(subs=(1, 2, 5)), major_formatter="{x:g}", minor_formatter=NullFormatter()
        )
        axes.tick_params(labelsize=8)
        axes.spines[["top", "right"]].set_visible(False)
    ratios = [1, *(race.ratio(measure) for race in races for measure in ("fit", "predict"))]
    ratios = [ratio for ratio in ratios if not math.isnan(ratio)]
    axes.set(xlim=(min(ratios) / 1.8, max(ratios) * 1.8), ylim=(len(races) - 0.4, -0.6))
    return figure


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument("log", type=Path)
    parser.add_argument("--docs", type=Path, default=Path(__file__).parents[1] / "docs", help="the folder to write to")
    args = parser.parse_args()
    records = read(args.log)
    text = "\n\n".join(page(records)) + "\n"
    (args.docs / "images").mkdir(parents=True, exist_ok=True)
    (args.docs / "performance.md").write_text(text, encoding="utf-8")
    if races := races_in(records["race"]):
        chart(races).savefig(args.docs / "images" / "performance.png", dpi=110)


if __name__ == "__main__":
    main()
