"""Who meets which problem: the default suite, and the longer cases that `--full` adds."""

from pathlib import Path

import pytest

ONE_D = [
    f"poisson_1d_{kind}"
    for kind in ("dirichlet", "neumann", "robin", "floating", "pinned", "mean", "periodic")
]
CORE = [*ONE_D, "poisson_2d_sine", "poisson_2d_periodic", "koch"]
CATALOGUE = sorted(
    {path.stem for path in (Path(__file__).parents[1] / "problems").glob("*.toml")} - {*CORE, "poisson_nd"}
)
CLASSICAL = ["fd", "fem_p1", "fem_p2", "fem"]
full = pytest.mark.full


def meet(problems, solvers, marks=()):
    return [pytest.param(problem, solver, marks=marks) for problem in problems for solver in solvers]


@pytest.mark.parametrize(
    ("problem", "solver"),
    [
        *meet(CORE, [*CLASSICAL, "pinn"]),
        *meet([*ONE_D, "poisson_2d_sine"], ["pinn_adam"]),
        *meet(["koch"], ["ritz_lattice"]),
        *meet(CATALOGUE, [*CLASSICAL, "pinn"], full),
        *meet([*ONE_D, "poisson_2d_sine"], ["pinn_lbfgs"], full),
        *meet(["poisson_1d_robin", "poisson_2d_sine", "l_shape", "koch", "pinnacle_5d"], ["ritz"], full),
        *meet(["l_shape", "koch"], ["ritz_grid"], full),
        *meet(["poisson_2d_sine", "l_shape", "koch"], ["fenicsx", "peer_ngsolve"], full),
        *meet(["poisson_1d_dirichlet", "poisson_2d_sine"], ["peer_deepxde", "peer_scimba"], full),
    ],
)
def test_duel(duel, problem, solver):
    # Where `pinn` stalls short of round-off, the CPU's code path alone can double its error.
    duel(problem, solver, ratio=5 if solver == "pinn" else None)


@pytest.mark.parametrize("seed", [1, 2, 3])
@pytest.mark.parametrize("solver", ["pinn_adam", "pinn"])
def test_floating(duel, solver, seed):
    """With seed 0 above, four networks of like residual that end at four different offsets."""
    duel("poisson_1d_floating", solver, seed)


def test_lattice_loss_in_circumradii(duel):
    """The same loss in another unit of length, where its minimiser is nearly zero."""
    duel("koch", "ritz_lattice", settings={"ritz_lattice.unit": ["circumradius"]})


@full
@pytest.mark.parametrize("dim", [1, 2, 3, 4, 6, 10, 20])
@pytest.mark.parametrize("solver", ["fd", "fem", "pinn", "ritz"])
def test_dimension(duel, solver, dim):
    duel("poisson_nd", solver, settings={"poisson_nd.dim": [dim]})
