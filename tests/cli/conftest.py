import json
import shutil
from dataclasses import dataclass

import pytest

from mintorus.cli import main


def refuse_constant(name):
    raise AssertionError(f"{name} is not strict JSON")


@dataclass
class Run:
    status: int
    out: str
    err: str

    @property
    def json(self):
        assert self.status == 0, self.err
        return json.loads(self.out, parse_constant=refuse_constant)


@pytest.fixture
def mintorus(tmp_path, monkeypatch, capsys, pytestconfig):
    """Runs a command line in a scratch folder that holds the instances and the problems."""
    for folder in ("instances", "problems"):
        shutil.copytree(pytestconfig.rootpath / folder, tmp_path / folder)
    monkeypatch.chdir(tmp_path)

    def run(line, *more):
        with pytest.raises(SystemExit) as stop:
            main([*line.split(), *map(str, more)])
        return Run(stop.value.code, *capsys.readouterr())

    return run
