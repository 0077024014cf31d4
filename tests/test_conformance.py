"""Every solver, on generated problems with known solutions: it converges, or it skips and says why."""

from dataclasses import replace
from functools import cache
from pathlib import Path

import numpy as np
import pytest
from stating import disc, on, problem

from pdeduel import Unsupported
from pdeduel.harness.contestant import Contestant
from pdeduel.pde import check
from pdeduel.solver import MissingPackage

FILES = {path.stem: path for path in sorted((Path(__file__).parents[1] / "solvers").glob("[!_]*.py"))}
KINDS = ["rod", "rectangle", "periodic", "harmonic", "floating", "plate", "convection", "indefinite", "box"]
KINDS += ["poisson"]
ENERGY = set(KINDS) - {"convection", "indefinite"}

# Small settings; the error allowed with them, relative to u's spread; and what may not be skipped.
TERMS = {
    "fd": ({"max_unknowns": 3000}, 1e-2, {"rod", "rectangle", "periodic", "harmonic", "box", "poisson"}),
    "fem_p1": ({"max_unknowns": 3000}, 2e-2, KINDS),
    "fem_p2": ({"max_unknowns": 3000}, 3e-3, KINDS),
    "fem": ({"max_unknowns": 3000}, 1e-3, KINDS),
    "pinn": ({"steps": 30}, 1e-3, KINDS),
    "pinn_lbfgs": ({"steps": 500}, 3e-2, KINDS),
    "pinn_adam": ({"steps": 3000, "rate": 3e-3}, 1e-1, KINDS),
    "ritz": ({"steps": 400, "points": 600}, 3e-2, ENERGY),
    "ritz_grid": ({"steps": 300, "points": 3000, "rate": 0.03, "penalty": 500}, 3e-2, ENERGY),
    "ritz_lattice": ({"steps": 400, "batch": 256, "gain": 2}, 5e-2, {"harmonic"}),
    "fenicsx": ({"max_dofs": 3000}, 1e-3, KINDS),
    "peer_ngsolve": ({"max_dofs": 3000}, 1e-3, {"harmonic"}),
    "peer_deepxde": ({"lbfgs_rounds": 1}, 3e-2, {"poisson"}),
    "peer_scimba": ({"steps": 60}, 3e-2, {"poisson"}),
}
# These recipes scale nothing, as published, so they are held only to problems of about unit size.
UNSCALED = {"pinn_adam", "peer_deepxde", "peer_scimba"}
QUICK = {"pinn": ["plate"], "ritz": ["plate"], "ritz_grid": ["rod"], "ritz_lattice": KINDS}
QUICK |= dict.fromkeys(["fd", "fem_p1", "fem_p2", "fem"], KINDS)


@cache
def generated(kind, seed, rescaled):
    """A problem drawn in [−1, 1]^d, and then moved, and given other units of length, u and k."""
    rng = np.random.default_rng([KINDS.index(kind), seed])
    dim = {"rod": 1, "box": 3}.get(kind, 2)
    length, size, k = (10 ** rng.uniform(-3, 3, 3) * rescaled + (not rescaled)).tolist()
    origin, level = length * rng.uniform(-20, 20, dim), size * rng.uniform(-300, 300) * rescaled
    X, Y, Z = (f"((x{i % dim + 1} - ({origin[i % dim]})) / {length})" for i in range(3))
    p, q, phase, contrast = rng.uniform([0.8, 0.8, 0, 2], [1.6, 1.6, 3, 6]).tolist()
    wave = f"sin({p}*{X} + {q}*{Y} + {phase}) + {X}*{Z}/2"

    def at(*point):
        return (origin[: len(point)] + length * np.array(point)).tolist()

    def mixed(parts):
        """Each kind of condition in turn, in a random order, and always one Dirichlet."""
        robin = {"a": rng.uniform(1, 3) / length, "b": 1, "g": "exact"}
        kinds = [{"dirichlet": "exact"}, {"robin": robin}, {"neumann": "exact"}, {"flux": "exact"}]
        return [on(str(part), **kinds[i % 4]) for i, part in enumerate(rng.permutation(parts))]

    def kinked(distance):
        """u and its flux are continuous where `distance` changes sign, and k falls by `contrast`."""
        return f"({distance}) * (2 + {wave}) * where({distance} < 0, 1/{contrast}, 1)"

    def stated(domain, *conditions, u=wave, **more):
        return problem(domain, *conditions, exact=f"{level} + {size}*({u})", **{"k": k, "f": "exact"} | more)

    sides = int(rng.integers(5, 9))
    angles = (np.arange(sides) + rng.uniform(-0.2, 0.2, sides)) * 2 * np.pi / sides * rng.choice([-1, 1])
    corners = rng.uniform(0.85, 1.2, sides) * np.exp(1j * angles)
    polygon = {"polygon": [at(z.real, z.imag) for z in corners]}
    edges = [f"edge{i}" for i in range(sides)]
    ranges = np.transpose([at(*[-1] * dim), at(1, *rng.uniform(0.3, 1, dim - 1))]).tolist()
    varying = {"k": f"{k} * (1.5 + sin({X} + {Y})/2)", "c": f"{k / length**2} * (1 + {X}^2)"}
    match kind:
        case "rod":
            layer = {"interval": at(-1) + at(0.25), "k": k * contrast}
            ends = mixed(["left", "right"])
            return stated({"interval": ranges[0]}, *ends, u=kinked(f"{X} - 0.25"), regions=[layer])
        case "rectangle":
            return stated({"rectangle": ranges}, *mixed(["left", "right", "bottom", "top"]), **varying)
        case "poisson":
            return stated({"rectangle": ranges})
        case "periodic":
            rest = {"periodic": ["left", "right"]}, on(["bottom", "top"], flux="exact"), {"mean": level}
            return stated({"rectangle": ranges}, *rest, u=f"sin(pi*{X} + {phase}) * exp({Y}/2)")
        case "harmonic":
            return stated(polygon, u=f"exp({p}*{X}) * sin({p}*{Y} + {phase})", f=0)
        case "floating":
            return stated(polygon, on("all", neumann="exact"))
        case "plate":
            plate = polygon | {"holes": [disc(*at(-0.3, 0), 0.15 * length)]}
            inclusion = disc(*at(0.25, 0), 0.3 * length, k=k * contrast)
            u = kinked(f"({X} - 0.25)^2 + {Y}^2 - 0.09")
            return stated(plate, *mixed([*edges, "hole0"]), u=u, regions=[inclusion])
        case "convection":
            hole = {"polygon": [at(-0.2, -0.2), at(0.3, -0.1), at(0, 0.3)]}
            ring = disc(*at(0, 0), length, holes=[hole])
            return stated(ring, *mixed(["outer", "hole0"]), b=[k / length, f"{k / length} * {X}"], **varying)
        case "indefinite":  # between the disc's first two eigenvalues, 5.78 and 14.68
            return stated(disc(*at(0, 0), length), c=-10 * k / length**2)
    return stated({"box": ranges}, *mixed([f"x{i}_{end}" for i in "123" for end in ("min", "max")]))


def cases():
    for name in FILES:
        for kind in KINDS:
            for seed in range(3 if name.startswith(("fd", "fem")) else 1):
                quick = seed == 0 and kind in QUICK.get(name, ())
                yield pytest.param(name, kind, seed, marks=() if quick else pytest.mark.slow)


def test_every_solver_has_terms():
    assert set(TERMS) == set(FILES)


@pytest.mark.parametrize("kind", KINDS)
def test_generated_problems_are_well_posed(kind):
    stated = generated(kind, 0, True)
    check(stated)
    assert stated.floating == (kind == "floating")
    assert stated.coercive == (kind in ENERGY)


@pytest.mark.parametrize(("name", "kind", "seed"), list(cases()))
def test_converges_or_skips(name, kind, seed):
    settings, allowed, required = TERMS[name]
    stated = generated(kind, seed, name not in UNSCALED)
    if kind == "box" and "max_unknowns" in settings:
        settings = settings | {"max_unknowns": 12_000}  # 3,000 is too few along each of three axes
    x = stated.domain.sample(500, np.random.default_rng(seed)).x
    exact, errors = stated.answer.exact(x), []
    try:
        solver = replace(Contestant.of(FILES[name]).load(), **settings)
        for solution in solver(stated.blind(), seed):
            gap = solution.u(x) - exact
            errors.append((gap.std() if stated.floating else np.sqrt(np.mean(gap**2))) / exact.std())
    except MissingPackage as reason:
        pytest.skip(str(reason))
    except Unsupported as reason:
        assert kind not in required, f"{name} must take this problem: {reason}"
        assert not errors and len(str(reason).split()) > 3
        return
    print(f"{name} on {kind}: from {errors[0]:.1e} to {errors[-1]:.1e}")
    assert errors[-1] < allowed, errors
    assert errors[-1] < max(errors[0] / 2, allowed / 100), errors
    assert solution.dofs > 0
