"""`widemargin train`: from a data file to a tuned, saved model."""

import math
from dataclasses import replace
from enum import StrEnum
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any

import typer

import widemargin
from widemargin.cli import options
from widemargin.cli.console import command, counted, say
from widemargin.cli.libsvm.command import check_output

if TYPE_CHECKING:
    from widemargin.cli.examples import Examples
    from widemargin.cli.fitting import Fit, Settings


class Task(StrEnum):
    classification = "classification"
    regression = "regression"
    outliers = "outliers"


class Kernel(StrEnum):
    rbf = "rbf"
    linear = "linear"
    poly = "poly"
    laplacian = "laplacian"
    sigmoid = "sigmoid"


def _columns(help: str) -> Any:
    return typer.Option(metavar="COLUMNS", help=help)


def _number(help: str, *flags: str) -> Any:
    return typer.Option(*flags, metavar="NUMBER", help=help)


@command
def train(
    data: options.Data,
    target: Annotated[
        str | None,
        typer.Option("--target", "-t", metavar="COLUMN", help="What to predict; by default the last column."),
    ] = None,
    output: Annotated[
        str | None, typer.Option("--output", "-o", metavar="MODEL", help="By default DATA's name with .model.")
    ] = None,
    task: Annotated[Task | None, typer.Option(help="By default the target's values decide.")] = None,
    drop: Annotated[list[str] | None, _columns("Leave these out: names or numbers, with commas between.")] = None,
    numeric: Annotated[list[str] | None, _columns("Read these as numbers.")] = None,
    categorical: Annotated[list[str] | None, _columns("Read these as categories.")] = None,
    kernel: Annotated[Kernel, typer.Option(help="The kernel.")] = Kernel.rbf,
    cost: Annotated[float | None, _number("Fix the cost of slack.", "-C", "--cost")] = None,
    gamma: Annotated[float | None, _number("Fix the kernel's gamma.")] = None,
    epsilon: Annotated[float | None, _number("Fix the regression tube, in standard deviations of the target.")] = None,
    nu: Annotated[float | None, _number("Use the nu formulation; for outliers, their share (0.05).")] = None,
    degree: Annotated[int | None, typer.Option(metavar="N", min=1, help="The degree of the poly kernel (3).")] = None,
    hard_margin: Annotated[bool, typer.Option("--hard-margin", help="Allow no slack.")] = False,
    probability: Annotated[bool, typer.Option("--probability", help="Also learn class probabilities.")] = False,
    balanced: Annotated[bool, typer.Option("--balanced", help="Weigh all classes alike, however rare.")] = False,
    no_scale: Annotated[bool, typer.Option("--no-scale", help="Keep the columns in their own units.")] = False,
    no_tune: Annotated[bool, typer.Option("--no-tune", help="Use defaults for what is not fixed.")] = False,
    tune_rows: Annotated[int, typer.Option(metavar="N", min=10, help="Tune on a sample of about N rows.")] = 5000,
    folds: Annotated[int, typer.Option(metavar="N", min=2, help="Folds for tuning and scoring.")] = 5,
    seed: Annotated[int, typer.Option(metavar="N", min=0, max=2**32 - 1, help="Seed for the folds.")] = 0,
    encoding: options.Encoding = None,
    delimiter: options.Delimiter = None,
    decimal: options.Decimal = None,
    header: options.Header = None,
    sheet: options.Sheet = None,
) -> None:
    """Read a data file, tune an SVM on it and save the model."""
    from widemargin.cli.examples import understand
    from widemargin.files.table_reading import read_table

    output = output or f"{'widemargin' if data == '-' else Path(data.removesuffix('.gz')).stem}.model"
    check_output("cannot write", output, data)
    _check_numbers(cost, gamma, epsilon, nu)
    if hard_margin and cost is not None:
        raise ValueError("--hard-margin is an infinite C, so it does not go with -C")
    reading = options.read_options(encoding, delimiter, decimal, header, sheet)
    chosen = {"dropped": drop or [], "numeric": numeric or [], "categorical": categorical or []}
    table = read_table(data, replace(reading, names=[target] if target else []))
    examples = understand(table, target, task, chosen)

    from widemargin.cli.fitting import Settings, fit_model

    settings = Settings(
        kernel=kernel.value,
        C=math.inf if hard_margin else cost,
        gamma=gamma,
        epsilon=epsilon,
        nu=nu,
        degree=degree,
        probability=probability,
        balanced=balanced,
        scale=not no_scale,
        tune=not no_tune,
        tune_rows=tune_rows,
        folds=folds,
        seed=seed,
    )
    _check_combination(examples.task, settings)
    print()
    fit = fit_model(examples, settings)
    _say_model(fit, examples)
    _say_score(fit, examples)
    widemargin.save(fit.model, output)
    print()
    say("Saved", output)


def _check_numbers(C: float | None, gamma: float | None, epsilon: float | None, nu: float | None) -> None:
    for flag, is_valid, allowed in (
        ("-C", C is None or C > 0, "above 0"),
        ("--gamma", gamma is None or 0 < gamma < math.inf, "finite and above 0"),
        ("--epsilon", epsilon is None or 0 <= epsilon < math.inf, "finite and at least 0"),
        ("--nu", nu is None or 0 < nu <= 1, "above 0 and at most 1"),
    ):
        if not is_valid:
            raise ValueError(f"{flag} must be {allowed}")


def _check_combination(task: str, settings: "Settings") -> None:
    """Refuse an option that would otherwise do nothing."""
    is_classes, has_nu = task == "classification", settings.nu is not None
    formulation = f"{task} with --nu" if has_nu else task
    for flag, is_given, applies, setting in (
        ("--hard-margin", settings.is_hard_margin, is_classes and not has_nu, formulation),
        ("-C", settings.C is not None, task == "regression" or (is_classes and not has_nu), formulation),
        ("--epsilon", settings.epsilon is not None, task == "regression" and not has_nu, formulation),
        ("--probability", settings.probability, is_classes, task),
        ("--balanced", settings.balanced, is_classes, task),
        ("--gamma", settings.gamma is not None, settings.kernel != "linear", "the linear kernel"),
        ("--degree", settings.degree is not None, settings.kernel == "poly", f"the {settings.kernel} kernel"),
    ):
        if is_given and not applies:
            raise ValueError(f"{flag} does not apply to {setting}")


def _say_model(fit: "Fit", examples: "Examples") -> None:
    import numpy as np

    svm, settings, rows = fit.svm, fit.settings, len(examples.y)
    names = {"SVC": "soft-margin SVM", "NuSVC": "nu-SVM", "SVR": "epsilon-SVR", "NuSVR": "nu-SVR"}
    name = "hard-margin SVM" if settings.is_hard_margin else names.get(type(svm).__name__, "one-class SVM")
    shown = ["C", "nu", "epsilon", *["gamma"] * (svm.kernel != "linear"), *["degree"] * (svm.kernel == "poly")]
    values = svm.get_params() | {"gamma": svm._gamma}
    numbers = [f"{key} = {values[key]:.4g}" for key in shown if values.get(key, math.inf) != math.inf]
    say("Model", ", ".join([name, f"{svm.kernel} kernel", *numbers]))
    if fit.tried:
        sample = f", on a sample of {fit.searched_rows:,} rows" if fit.searched_rows < rows else ""
        say("", f"the best of {counted(fit.tried, 'setting')} tried{sample}")
    violation = np.max(svm.kkt_violation_)
    say("", f"{len(svm.support_):,} of {rows:,} rows are support vectors; largest KKT violation {violation:.1g}")


def _say_score(fit: "Fit", examples: "Examples") -> None:
    from widemargin.cli.fitting import cross_validate
    from widemargin.files.table import listing

    try:
        score, how = cross_validate(examples, fit.settings)
    except ValueError as error:  # nu can suit all the rows but not a fold; the model is still good
        say("Score", f"none, because a fold could not be fitted: {error}")
        return
    if not len(score):
        say("Score", "none: there are too few rows to hold any out")
        return
    for label, line in score.lines(how):
        say(label, line)
    if lone := examples.lone_rows():
        say("Not scored", f"{listing(lone)}: the only row of its class")
