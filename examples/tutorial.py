"""Draw the pictures of docs/tutorial.md.

python examples/tutorial.py [FOLDER]     # by default docs/images
"""

import io
import sys
from pathlib import Path

import numpy as np
from matplotlib.figure import Figure
from PIL import Image
from sklearn.datasets import load_breast_cancer, make_blobs, make_moons
from sklearn.model_selection import GridSearchCV
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler

from widemargin import SVC, SVR, explain, plot
from widemargin.plot.style import BLUE, BOUNDARY_LINE, INK, MARGIN_LINE, MUTED, ORANGE, RED
from widemargin.runtime.atomic import replacing

WIDTH = 9.0  # inches, at 110 dots each


def separate_clouds():
    X, y = make_blobs(40, centers=[[-2, -1], [2, 1]], cluster_std=0.8, random_state=4)
    return X, 2 * y - 1


def overlapping_clouds():
    return make_blobs(40, centers=[[-1.3, -0.6], [1.3, 0.6]], random_state=4)


def moons():
    return make_moons(100, noise=0.22, random_state=2)


def panels(count, height, width=WIDTH):
    figure = Figure(figsize=(width, height), layout="compressed")
    return figure, figure.subplots(1, count)


def bare(ax, title=""):
    """These clouds have no units, so their axes would say nothing."""
    ax.set(xticks=[], yticks=[], xlabel="", ylabel="")
    ax.set_title(title, fontsize="medium")
    ax.spines[:].set(visible=True, color="#bbbbbb")


def arrow(ax, start, end, style="-|>", colour=INK):
    look = {"arrowstyle": style, "color": colour, "linewidth": 1.5, "shrinkA": 0, "shrinkB": 0}
    ax.annotate("", end, start, arrowprops=look, zorder=9)


def distance():
    figure, ax = panels(1, 3.6, 6.4)
    w, b, x = np.array([1.0, 0.75]), -1.0, np.array([2.6, 1.4])
    normal = w / np.linalg.norm(w)
    along = np.array([-normal[1], normal[0]])
    foot = x - (w @ x + b) / np.linalg.norm(w) * normal
    ys = np.array([-1.2, 2.2])
    xs = -(b + w[1] * ys) / w[0]
    ax.fill_betweenx(ys, xs, 4.2, color=ORANGE, alpha=0.15, linewidth=0)
    ax.fill_betweenx(ys, -1.8, xs, color=BLUE, alpha=0.15, linewidth=0)
    ax.plot(xs, ys, **BOUNDARY_LINE)
    ax.plot(*(foot + 0.17 * np.array([along, along + normal, normal])).T, color=MUTED, linewidth=1)
    arrow(ax, foot, x - 0.07 * normal, "<|-|>", RED)
    base = foot + 1.25 * along
    arrow(ax, base, base + 0.9 * normal)
    ax.scatter(*x, s=70, color=ORANGE, edgecolors=INK, zorder=5)
    ax.text(*(x + 0.1), "$x$", fontsize=14)
    ax.text(*(base + normal), "$w$", fontsize=14)
    ax.text(*((foot + x) / 2 - 0.15 * along), r"$f(x)\,/\,\Vert w\Vert$", color=RED, fontsize=14, va="top")
    ax.text(3.1, -0.95, "$f > 0$", fontsize=13)
    ax.text(-1.5, -0.95, "$f < 0$", fontsize=13)
    ax.text(0.95, -0.95, "$f = 0$", fontsize=13)
    ax.set(xlim=(-1.8, 4.2), ylim=ys, aspect="equal")
    bare(ax)
    return figure


def hard_margin():
    figure, ax = panels(1, 3.8, 7.6)
    X, y = separate_clouds()
    model = SVC(kernel="linear", C=np.inf).fit(X, y)
    report = explain(model, X, y)
    plot.boundary(report, ax=ax)
    w, b = model.coef_[0], model.intercept_[0]
    normal, spot = w / report.weight_norm, np.array([1.6, -1.9])
    start = spot - (w @ spot + b) / report.weight_norm * normal
    arrow(ax, start, start + report.margin * normal, "<|-|>", RED)
    ax.text(*(start + (report.margin + 0.1) * normal), r"$1\,/\,\Vert w\Vert$", color=RED, fontsize=13, va="center")
    bare(ax)
    return figure


def one_stray_row():
    figure, axes = panels(2, 3.2)
    X, y = separate_clouds()
    X, y = np.vstack([X, [2.3, -0.65]]), np.append(y, -1)
    for ax, name, C in zip(axes, ("Hard margin", "Soft margin, C = 0.5"), (np.inf, 0.5), strict=True):
        report = explain(SVC(kernel="linear", C=C).fit(X, y), X, y)
        plot.boundary(report, ax=ax, legend=ax is axes[-1])
        bare(ax, f"{name}: margin {report.margin:.2f}")
    pointer = {"arrowstyle": "-", "color": RED, "shrinkB": 8}
    axes[0].annotate("one stray row", X[-1], (0.2, -2.4), color=RED, arrowprops=pointer)
    return figure


def cost_of_slack():
    figure, axes = panels(3, 2.9)
    X, y = overlapping_clouds()
    for ax, C in zip(axes, (0.03, 0.3, 30), strict=True):
        model = SVC(kernel="linear", C=C).fit(X, y)
        report = explain(model, X, y)
        plot.boundary(report, ax=ax, legend=False)
        bare(ax, f"C = {C}\nmargin {report.margin:.2f}, {len(model.support_)} support vectors")
    return figure


def dual():
    figure, (left, right) = panels(2, 3.3)
    X, y = overlapping_clouds()
    model = SVC(kernel="linear", C=0.3).fit(X, y)
    kept = model.support_
    plot.boundary(model, X, y, ax=left, legend=False, slack=False)
    refitted = SVC(kernel="linear", C=0.3).fit(X[kept], y[kept])
    right.set(xlim=left.get_xlim(), ylim=left.get_ylim())
    plot.boundary(refitted, X[kept], y[kept], ax=right, legend=False, slack=False)
    bare(left, f"Fitted on all {len(X)} rows")
    bare(right, f"Fitted on the {len(kept)} support vectors")
    return figure


def kernels():
    figure, axes = panels(3, 2.4)
    X, y = moons()
    models = {
        "linear": SVC(kernel="linear", C=3),
        "rbf, gamma = 1": SVC(gamma=1, C=3),
        "rbf, gamma = 30": SVC(gamma=30, C=3),
    }
    for ax, (name, model) in zip(axes, models.items(), strict=True):
        plot.boundary(model.fit(X, y), X, y, ax=ax, legend=False, slack=False)
        bare(ax, f"{name}\n{len(model.support_)} support vectors")
    return figure


def roles():
    figure, ax = panels(1, 4.0)
    X, y = moons()
    y = np.array(["class A", "class B"])[y]
    plot.boundary(SVC(gamma=1, C=3).fit(X, y), X, y, ax=ax)
    bare(ax)
    return figure


def kkt():
    figure, ax = panels(1, 3.3, 7.6)
    X, y = moons()
    report = explain(SVC(gamma=1, C=3).fit(X, y), X, y)
    agreement = (2 * y - 1) * report.decision
    ends = agreement.min() - 0.2, agreement.max() + 0.2
    ax.plot([ends[0], 1, 1, ends[1]], [3, 3, 0, 0], color="#dddddd", linewidth=9, solid_capstyle="butt", zorder=0)
    ax.axvline(0, **BOUNDARY_LINE)
    ax.axvline(1, **MARGIN_LINE)
    marks = {
        "misclassified": (RED, "X", (ends[0] / 2, 2.55)),
        "inside the margin": (ORANGE, "D", (0.5, 2.55)),
        "on the margin": (BLUE, "o", (1.35, 1.5)),
        "beyond the margin": (MUTED, ".", (1.7, 0.3)),
    }
    for role, (colour, marker, place) in marks.items():
        rows = report.role == role
        ax.scatter(agreement[rows], report.alpha[rows], color=colour, marker=marker, zorder=3)
        ax.text(*place, role, color=colour, ha="center")
    ax.set(xlim=ends, ylim=(-0.3, 3.3), xlabel="t · f(x)", ylabel="alpha")
    ax.set_yticks([0, 3], ["0", "C"])
    ax.spines[["top", "right"]].set_visible(False)
    return figure


def tube():
    figure, ax = panels(1, 3.4, 7.6)
    random = np.random.default_rng(0)
    X = random.uniform(0, 6, (50, 1))
    y = np.sin(X[:, 0]) + random.normal(0, 0.25, 50)
    plot.tube(SVR(C=3, epsilon=0.25).fit(X, y), X, y, ax=ax)
    return figure


def tumours():
    data = load_breast_cancer()
    grid = {"svc__C": 2.0 ** np.arange(-3, 10, 2), "svc__gamma": 2.0 ** np.arange(-11, 0, 2)}
    y = data.target_names[data.target]
    return explain(GridSearchCV(make_pipeline(StandardScaler(), SVC()), grid).fit(data.data, y), data.data, y)


def pictures():
    for draw in (distance, hard_margin, one_stray_row, cost_of_slack, dual, kernels, roles, kkt, tube):
        yield draw.__name__, draw()
    report = tumours()
    for name, draw in (("edge_on", plot.boundary), ("histogram", plot.histogram), ("search", plot.search)):
        figure, ax = panels(1, 3.8, 7.6)
        draw(report, ax=ax)
        yield name, figure


def save(figure, path):
    drawing = io.BytesIO()
    figure.savefig(drawing, format="png", dpi=110, bbox_inches="tight")
    image = Image.open(drawing).convert("RGB")
    with replacing(path) as draft:  # a palette makes the file a third of the size
        image.quantize(256, Image.Quantize.MAXCOVERAGE, kmeans=3, dither=Image.Dither.NONE).save(draft, optimize=True)


def main(folder):
    folder.mkdir(parents=True, exist_ok=True)
    for name, figure in pictures():
        save(figure, folder / f"{name.replace('_', '-')}.png")


if __name__ == "__main__":
    main(Path(sys.argv[1]) if len(sys.argv) > 1 else Path(__file__).parents[1] / "docs" / "images")
