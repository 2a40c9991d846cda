import shutil
import subprocess
from types import SimpleNamespace

import numpy as np
import pytest
from sklearn.datasets import dump_svmlight_file

from widemargin.cli import main


@pytest.fixture(autouse=True)
def _in_a_scratch_folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)


@pytest.fixture
def ours(capsys):
    """Run one of our tools, as in ours("train -c 2 data"), and check its exit status."""

    def run(line, status=0):
        capsys.readouterr()
        returned = main(f"svm-{line}".split())
        out, err = capsys.readouterr()
        assert returned == status, err
        return SimpleNamespace(out=out, err=err)

    return run


@pytest.fixture
def theirs():
    """Run one of LIBSVM's own tools and return what it printed."""
    if not shutil.which("svm-train"):
        pytest.skip("LIBSVM's command-line tools are not installed")
    return lambda line: subprocess.run(f"svm-{line}".split(), check=True, capture_output=True, text=True).stdout


@pytest.fixture
def problem():
    """Write the files `train` and `test`, and return their arrays. Without labels, the target is a real number."""

    def write(labels=None, rows=120, zero_based=False):
        rng = np.random.default_rng(0)
        X = rng.normal(size=(2 * rows, 5)).round(4) * (rng.random((2 * rows, 5)) < 0.85)
        y = (X[:, 0] + np.sin(2 * X[:, 1]) + 0.3 * rng.normal(size=len(X))).round(4)
        if labels is not None:
            codes = y.argsort().argsort() * len(labels) // len(y)
            codes[: len(labels)] = range(len(labels))  # so that the labels first appear in the order given
            y = np.array(labels)[codes]
        dump_svmlight_file(X[:rows], y[:rows], "train", zero_based=zero_based)
        dump_svmlight_file(X[rows:], y[rows:], "test", zero_based=zero_based)
        return SimpleNamespace(X=X[:rows], y=y[:rows], X_test=X[rows:], y_test=y[rows:])

    return write
