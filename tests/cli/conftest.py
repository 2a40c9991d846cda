from pathlib import Path
from types import SimpleNamespace

import pytest

from widemargin.cli import main

PENGUINS = Path(__file__).parents[2] / "examples" / "penguins.csv"


@pytest.fixture
def cli(capsys, tmp_path, monkeypatch):
    """Run a command in a temporary folder, and check its exit status."""
    monkeypatch.chdir(tmp_path)

    def run(*words, status=0):
        found = main([str(word) for word in words])
        out, err = capsys.readouterr()
        assert found == status, err
        return SimpleNamespace(out=out, err=err)

    return run


@pytest.fixture
def penguins():
    return PENGUINS


@pytest.fixture(scope="session")
def penguin_model(tmp_path_factory):
    path = tmp_path_factory.mktemp("models") / "penguins.model"
    assert main(["train", str(PENGUINS), "--target", "species", "--probability", "-o", str(path)]) == 0
    return path
