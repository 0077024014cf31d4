import json
import subprocess
import sys

import pandas as pd
import pytest
from hypothesis import given
from hypothesis import strategies as st

from pdeduel import BadInput
from pdeduel.cli import main
from pdeduel.cli.options import parse_settings


@pytest.fixture
def cli(tmp_path, monkeypatch, capsys):
    monkeypatch.chdir(tmp_path)

    def call(*arguments):
        monkeypatch.setattr(sys, "argv", ["pdeduel", *arguments])
        with pytest.raises(SystemExit) as end:
            main()
        return end.value.code, *capsys.readouterr()

    return call


def test_solve_prints_one_json_object_with_the_values(cli):
    status, out, _ = cli("solve", "poisson_1d_floating", "--at=0.5", "--at=0", "--json")
    row = json.loads(out)
    assert status == 0
    assert row["values"][0] - row["values"][1] == pytest.approx(1.5, abs=1e-8)
    assert row["values"][0] - row["offset"] == pytest.approx(2.5, abs=1e-8)
    assert "up to a constant" in row["notes"][0]


def test_run_writes_the_table_and_the_report(cli, tmp_path):
    status, out, _ = cli("run", "poisson_1d_floating", "--solver", "fd", "--solver", "fem")
    assert status == 0
    assert "up to a constant" in out
    assert out.splitlines()[-1].endswith("index.html")
    assert set(pd.read_csv(tmp_path / "reports/latest/results.csv").solver) == {"fd", "fem"}
    assert "up to a constant" in (tmp_path / "reports/latest/index.html").read_text()


def test_local_files_join_the_list_and_win_on_a_shared_name(cli, tmp_path):
    (tmp_path / "problems").mkdir()
    conditions = '[[conditions]]\non = "left"\nneumann = 0\n[[conditions]]\non = "right"\nneumann = 1\n'
    (tmp_path / "problems/koch.toml").write_text(f'title = "Mine"\n[domain]\ninterval = [0, 1]\n{conditions}')
    assert any(line.split() == ["koch", "Mine"] for line in cli("list")[1].splitlines())
    status, out, err = cli("check", "koch", "torsion")
    assert (status, out) == (2, "torsion: ok\n")
    assert "imbalance is 1" in err


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        ("solve kock", 'did you mean "koch"'),
        ("solve missing.toml", "no such problem file"),
        ("solve torsion --solver femm", 'did you mean "fem"'),
        ("solve torsion --at=2,2", "outside the domain"),
        ("solve torsion --at=0.5", "2 numbers"),
        ("solve koch --set koch.level=1,2", "one value"),
        ("run koch --set koch.level", "NAME.KEY=V1,V2"),
        ("run koch --jobs 0", "at least 1"),
    ],
)
def test_bad_input_is_a_message_and_status_two(cli, arguments, message):
    status, _, err = cli(*arguments.split())
    assert status == 2
    assert message in err


def test_help_imports_no_numerics_and_a_classical_solve_no_torch():
    script = """
import sys
from pdeduel.cli import app
app(["list"], standalone_mode=False)
assert "numpy" not in sys.modules
app(["solve", "poisson_1d_robin", "--no-reference"], standalone_mode=False)
assert "pdeduel.classical" in sys.modules and "torch" not in sys.modules
"""
    assert subprocess.run([sys.executable, "-c", script], stdout=subprocess.DEVNULL).returncode == 0


def test_commas_inside_brackets_belong_to_one_value():
    found = parse_settings(["pinn.hidden=[8,8],(16,)", "p.k=max(x,1),2.5", "pinn.hard=true"])
    assert found == {"pinn.hidden": [[8, 8], (16,)], "p.k": ["max(x,1)", 2.5], "pinn.hard": [True]}


@given(st.text("ab.=,[](){}1e-'\" :", max_size=30))
def test_any_setting_is_read_or_refused(text):
    try:
        assert all(parse_settings([text]).values())
    except BadInput as error:
        assert str(error).startswith("--set")
