"""Made-up results with known curves, so that the report is tested without solving anything."""

import numpy as np
import pandas as pd

from pdeduel.results import Results, make_table, record_path, write_record

SQUARE = np.array([(0, 0), (1, 0), (1, 1), (0, 1)], dtype=float)


class Study:
    """Add problems and runs, then take `results`. Fields are u = x + 2y, plus each run's error."""

    def __init__(self, folder):
        self.folder, self.rows, self.problems, self.runs, self.fields = folder, [], {}, {}, {}

    def problem(self, name, dim=1, size=24, hole=False, **info):
        grid = [size] if dim == 1 else [size, size + 2]
        axes = np.meshgrid(*(np.linspace(0, 1, n) for n in grid), indexing="ij")
        x = np.column_stack([a.ravel() for a in axes] + [np.full(axes[0].size, 0.5)] * (dim - len(grid)))
        inside = ~(hole & (abs(x - 0.5).max(axis=1) < 0.2))
        reference = np.where(inside, x[:, :2] @ [1, 2][:dim], np.nan)
        rings = {"outer": SQUARE} | ({"hole0": 0.3 + 0.4 * SQUARE} if hole else {}) if dim == 2 else {}
        key = f"problem{len(self.problems)}"
        write_record(
            record_path(self.folder, key), {}, dict(x=x, inside=inside, reference=reference, **rings)
        )
        self.fields[name] = x, reference
        self.problems[name] = {
            "id": key, "problem": name.split(" (")[0], "title": name, "source": "", "description": "",
            "parameters": {}, "fingerprint": key, "dim": dim, "domain": "a box", "notes": [],
            "statement": [{"latex": r"-\Delta u = \frac{\pi^{2}}{2}", "where": "in the domain"}],
            "floating": False, "reference": "exact", "reference_error": None, "probes": [], "grid": grid,
        } | info  # fmt: skip
        self.current = name
        return self

    def run(self, name, times, errors, seed=0, status="ok", reason="done", info=None, **columns):
        """A classical ladder of h, h/2, …, unless the name says that it is a network or `family` is given."""
        problem, key = self.problems[self.current], f"run{len(self.runs)}"
        classical = name.startswith(("fem", "fd"))
        base = {
            "problem": problem["problem"], "instance": self.current, "solver": name.split(" (")[0],
            "contestant": name, "variant": f"{self.current} {name}" * ("(" in self.current + name),
            "seed": seed, "family": "classical" if classical else "neural", "run": key, "status": "ok",
        }  # fmt: skip
        rows = [
            base
            | {
                "step": i,
                "dofs": 2 ** (min(problem["dim"], 3) * (i + 2)) if classical else 1000,
                "time_s": time,
            }
            | {"rel_l2": error, "eval_s": 0.002, "from_scratch": classical}
            | {"residual": 1e-15 if classical else 10 * error}
            | {"residual_kind": "algebraic" if classical else "strong"}
            | {"reference_error": problem["reference_error"]}
            | columns
            for i, (time, error) in enumerate(zip(times, errors, strict=True))
        ]
        rows += [base | {"status": status}] * (status != "ok")
        self.rows += [*rows[:-1], rows[-1] | {"reason": reason}]
        self.runs[key] = {
            "settings": {"width": 32}, "about": "A made-up solver.", "seeded": not classical, "budget": None,
            "missing_package": False, "device": "cpu", "threads": 1, "jobs": 1, "hardware": "an abacus",
            "losses": {} if classical else {"equation": [e**2 for e in errors], "left": list(errors)},
            "probes": [1.25] * len(problem["probes"]),
        } | (info or {})  # fmt: skip
        if len(errors):
            x, reference = self.fields[self.current]
            u = reference + errors[-1] * np.sin(9 * x.sum(axis=1)) + columns.get("offset", 0)
            write_record(record_path(self.folder, key), {}, {"u": u})
        return self

    @property
    def results(self):
        meta = {"created": "2026-01-02T03:04:05Z", "commit": "abcdef0" * 5, "dirty": False, "notes": []}
        meta |= {"libraries": {"numpy": "2.2"}, "hardware": "an abacus"}
        return Results(make_table(self.rows), meta, self.problems, self.runs, self.folder)


NASTY = r"<script>alert(1)</script> 50% a_b & {x} $y$ #1 ^~\ | [z] Δ é 中"


def showcase(folder):
    """A little of everything, with awkward text wherever a user can put it."""
    study = Study(folder).problem("floating", floating=True)
    study.run("fem", [0.01, 0.02, 0.04], [1e-3, 3e-5, 1e-6], offset=0.0)
    for seed in range(3):
        study.run("pinn", [1, 2 + seed, 9], [0.5, 1e-2, 1e-4 * (1 + seed)], seed, offset=0.1 * seed - 0.25)
    probes = [{"at": [0.1, 0.2], "value": 1.2345, "reference": 1.2346}]
    study.problem("plate", 2, hole=True, title=NASTY, description=NASTY, source=NASTY, notes=[NASTY],
                  probes=probes, reference="computed", reference_error=1e-6)  # fmt: skip
    study.run("fem", [0.01, 0.1], [1e-3, 1e-6]).run("fd", [0.01, 0.1, 1], [4e-2, 1e-2, 2.5e-3])
    study.run("ritz", [1, 5], [0.5, 2e-2]).run("ritz (unit=circumradius)", [1, 5], [1, 0.99])
    study.run("=1+1", [1, 2], [0.3, 0.2], info={"about": NASTY, "settings": {NASTY: NASTY}})
    study.run(f"[_own ({NASTY})", [1], [0.3], status="failed", reason=NASTY, info={"traceback": NASTY})
    study.run("fem_p9", [], [], status="skipped", reason="needs a mesher")
    for dim in (3, 6):
        study.problem(f"cube (dim={dim})", dim, parameters={"dim": dim})
        study.run("fd", [10.0 ** (dim - 6), 10.0 ** (dim - 5)], [0.2, 0.05], sampling_error=1e-3)
        study.run("pinn", [0.5, 1], [0.3, 0.05], sampling_error=1e-3)
    return study.results


def commits(errors, stepped_at):
    """A history of `fem` on "plate", one commit for each error."""
    return pd.DataFrame(
        {"problem": "plate", "solver": "fem", "variant": "", "seed": 0, "commit": f"{i:07d}" + "f" * 33}
        | {
            "subject": f"Change {i} {NASTY}",
            "date": "2026-01-02",
            "dirty": False,
            "source": "run",
            "status": "ok",
        }
        | {"rel_l2": error, "time_s": 1.0, "fingerprint": "a", "stepped": "worse" * (i == stepped_at)}
        | {"before": errors[i - 1] if i else None}
        for i, error in enumerate(errors)
    )
