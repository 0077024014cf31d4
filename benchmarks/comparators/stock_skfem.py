"""Linear elements on the snowflake's lattice by stock scikit-fem: assemble, condense, solve."""

from dataclasses import dataclass
from functools import cache

import numpy as np
import skfem
from scipy.spatial import KDTree
from skfem.models.poisson import laplace

from pdeduel import Solution, Unsupported
from pdeduel.pde import lattice_mesh


@dataclass(frozen=True)
class Stock:
    family = "classical"
    seeded = False

    def __call__(self, problem, seed):
        data = problem.k.constant, problem.c.constant, problem.f.constant, problem.symmetric
        if data != (1, 0, 0, True) or [one.kind for one in problem.conditions] != ["dirichlet"]:
            raise Unsupported("this comparator takes Laplace's equation with one Dirichlet condition")
        lattice = lattice_mesh(problem)
        mesh = skfem.MeshTri(lattice.points.T.copy(), lattice.cells.T.copy())
        basis = skfem.Basis(mesh, skfem.ElementTriP1())
        rim, values = basis.get_dofs().flatten(), basis.zeros()
        values[rim] = problem.conditions[0].g(lattice.points[rim])
        values = skfem.solve(*skfem.condense(laplace.assemble(basis), x=values, D=rim))

        @cache
        def centres():
            return KDTree(lattice.points[lattice.cells].mean(1))

        def u(x):
            """Among equilateral triangles, the one with the nearest centre holds the point."""
            cells = centres().query(x)[1]
            corners = values[lattice.cells[cells]]
            offset = x - lattice.points[lattice.cells[cells, 0]]
            local = np.linalg.solve(lattice.jacobians[cells], offset[..., None])[..., 0]
            return corners[:, 0] + ((corners[:, 1:] - corners[:, :1]) * local).sum(1)

        yield Solution(u, len(values) - len(rim), from_scratch=True)


solver = Stock()
