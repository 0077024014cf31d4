"""FEniCSx: Lagrange elements on curved cells graded into corners, solved by PETSc with hypre or MUMPS."""

import atexit
import shutil
import tempfile
from collections.abc import Iterator
from dataclasses import dataclass
from functools import cached_property
from typing import Any, ClassVar

import numpy as np
from scipy import sparse
from scipy.sparse.csgraph import connected_components
from scipy.spatial import KDTree

from pdeduel import Problem, Solution, Solutions, Unsupported, require
from pdeduel.pde import Curves, Koch, Mean, Mesh, Pin, lattice_mesh, triangulate
from pdeduel.pde.corners import corners

HINT = (
    "create the conda environment of environment.yml, or `conda install -c conda-forge fenics-dolfinx=0.10`"
)
dolfinx, assembly, basix, elements, ufl, MPI, PETSc = (
    require(name, HINT)
    for name in ("dolfinx", "dolfinx.fem.petsc", "basix", "basix.ufl", "ufl", "mpi4py.MPI", "petsc4py.PETSc")
)
fem = dolfinx.fem

FORMS = tempfile.mkdtemp(prefix="pdeduel-forms-")
atexit.register(shutil.rmtree, FORMS, ignore_errors=True)
JIT = {"cache_dir": FORMS, "cffi_extra_compile_args": ["-O2"]}

HYPRE = {"ksp_type": "cg", "ksp_rtol": 1e-10, "pc_type": "hypre"}
BOOMERAMG: dict[int, dict[str, Any]] = {  # by dimension
    2: {
        "coarsen_type": "Ruge-Stueben",
        "no_CF": True,
        "relax_type_down": "SOR/Jacobi",
        "relax_type_up": "backward-SOR/Jacobi",
    },
    3: {"coarsen_type": "HMIS", "interp_type": "ext+i", "P_max": 4},
}
CHOLESKY = {"ksp_type": "preonly", "pc_type": "cholesky", "pc_factor_mat_solver_type": "mumps"}
LU = CHOLESKY | {"pc_type": "lu"}


@dataclass(frozen=True)
class FEniCSx:
    """A ladder of meshes, each built and solved from scratch. Degree 1 on the snowflake takes its lattice."""

    degree: int = 3
    rungs: int = 8
    max_dofs: int = 100_000  # stop after the first rung with more

    family: ClassVar[str] = "classical"
    seeded: ClassVar[bool] = False

    def warm_up(self, problem: Problem) -> None:
        """Compile the forms, which are the same on every rung."""
        next(self(problem, 0))

    def __call__(self, problem: Problem, seed: int) -> Solutions:
        if problem.dim > 3:
            raise Unsupported("FEniCSx has no cells in more than three dimensions")
        for rung in range(self.rungs):
            field = Field(self.mesh(problem, rung), self.degree)
            dofs, residual = field.solve()
            yield Solution(field.values, dofs, rung, field.gradient, residual=residual, from_scratch=True)
            if dofs > self.max_dofs:
                return f"passed {self.max_dofs:,} unknowns"
        return "solved every rung"

    def mesh(self, problem: Problem, rung: int) -> Mesh:
        domain = problem.domain
        if self.degree == 1 and isinstance(domain.outer, Koch) and not (domain.holes or domain.regions):
            return lattice_mesh(problem, 2**rung)
        if problem.dim == 3:
            return triangulate(problem, domain.size / round(4 * 1.5**rung))
        mesh, spots = triangulate(problem, domain.size / 4), corners(problem)
        rough = spots.exponent < self.degree - 1e-6
        if rough.any():
            # The energy error from a corner like r^λ goes as its cells' size to the λ. Keep it in step.
            halvings = (rung + 1) * (self.degree / spots.exponent[rough].clip(0.5) - 1)
            vertex = KDTree(mesh.points).query(spots.x[rough])[1]
            measure, limit = np.full((2, len(mesh.points)), np.inf)
            np.minimum.at(measure, mesh.cells, mesh.volumes[:, None])
            limit[vertex] = measure[vertex] / 4 ** halvings.clip(0, 16)
            mesh = mesh.refined(np.full(len(mesh.cells), np.inf), limit)
        for _ in range(rung):
            mesh = mesh.subdivided()
        return mesh


class Field:
    """One Lagrange space and the solution in it. Data reach the forms as values, so any will do."""

    def __init__(self, mesh: Mesh, degree: int) -> None:
        self.mesh, self.problem, self.degree = mesh, mesh.problem, degree
        self.cell = ("interval", "triangle", "tetrahedron")[mesh.dim - 1]
        shape = elements.element("Lagrange", self.cell, degree if mesh.curved.any() else 1, shape=(mesh.dim,))
        cells, points = curved_cells(mesh, shape) if shape.degree > 1 else (mesh.cells, mesh.points)
        self.grid = dolfinx.mesh.create_mesh(MPI.COMM_SELF, cells.astype(np.int64), ufl.Mesh(shape), points)
        self.original = np.asarray(self.grid.topology.original_cell_index)  # dolfinx renumbers the cells
        self.renumbered = np.argsort(self.original)
        self.space = fem.functionspace(self.grid, ("Lagrange", degree))
        self.element, self.u = self.space.element.basix_element, fem.Function(self.space)

    def solve(self) -> tuple[int, float]:
        """Fill in `u`. Returns the number of unknowns and the algebraic residual."""
        problem, u = self.problem, self.u.x.array
        a, load = (fem.form(form, jit_options=JIT) for form in self.forms())
        twin, known = self.twins(), np.full(len(u), np.nan)
        for condition in problem.conditions:
            if condition.kind == "dirichlet":
                dofs, x = self.nodes(condition.pieces)
                known[twin[dofs]] = condition.g(x)
        if problem.singular:
            known[0] = 0
        fixed = np.flatnonzero(~np.isnan(known[twin]))
        u[fixed] = known[twin[fixed]]
        conditions = [fem.dirichletbc(self.u, fixed.astype(np.int32))]
        matrix, b = assembly.assemble_matrix(a, conditions), assembly.assemble_vector(load)
        matrix.assemble()
        assembly.apply_lifting(b, [a], [conditions])
        assembly.set_bc(b, conditions)
        if problem.periodic:
            spread = PETSc.Mat().createAIJ(
                (len(u), twin.max() + 1),
                csr=(np.arange(len(u) + 1, dtype=PETSc.IntType), twin.astype(PETSc.IntType), np.ones(len(u))),
                comm=MPI.COMM_SELF,
            )
            matrix, b = (
                matrix.ptap(spread),
                PETSc.Vec().createWithArray(np.bincount(twin, b.array), comm=b.comm),
            )
        x, residual = linear_solve(matrix, b, petsc_settings(problem, self.degree))
        u[:] = x[twin]
        if isinstance(problem.gauge, Pin):
            u += problem.gauge.value - self.values(problem.gauge.at[None])[0]
        elif problem.singular:
            masses = fem.assemble_vector(
                fem.form(ufl.TestFunction(self.space) * ufl.dx, jit_options=JIT)
            ).array
            u += (problem.gauge.value if isinstance(problem.gauge, Mean) else 0) - masses @ u / masses.sum()
        return len(x) - int((~np.isnan(known)).sum()), residual

    def forms(self) -> tuple[Any, Any]:
        problem, mesh = self.problem, self.mesh
        u, v = ufl.TrialFunction(self.space), ufl.TestFunction(self.space)
        rule = {"quadrature_degree": 2 * self.degree + 1}

        def times(datum: Any, integrand: Any, *material: np.ndarray) -> Any:
            if datum.constant is not None:
                return fem.Constant(self.grid, datum.constant) * integrand * ufl.dx
            element = elements.quadrature_element(self.cell, degree=rule["quadrature_degree"])
            table = fem.Function(fem.functionspace(self.grid, element))
            x = mesh.place(self.original, barycentric(element.custom_quadrature()[0]))
            where = [np.repeat(each[self.original], x.shape[1]) for each in material]
            table.x.array[table.function_space.dofmap.list.ravel()] = datum(x.reshape(-1, mesh.dim), *where)
            return table * integrand * ufl.dx(metadata=rule)

        a = times(problem.k, ufl.dot(ufl.grad(u), ufl.grad(v)), mesh.material)
        if problem.c.constant != 0:
            a += times(problem.c, u * v, mesh.material)
        for axis, velocity in enumerate(problem.velocity):
            if velocity.constant != 0:
                a += times(velocity, u.dx(axis) * v)
        load = times(problem.f, v, mesh.material)
        if any(condition.kind != "dirichlet" for condition in problem.conditions):
            facets, alphas, fluxes = zip(*self.natural_data(), strict=True)
            ds = ufl.Measure("ds", self.grid, subdomain_data=list(enumerate(facets)))
            a += sum(alpha * u * v * ds(i) for i, alpha in enumerate(alphas))
            load += sum(flux * v * ds(i) for i, flux in enumerate(fluxes))
        return a, load

    def natural_data(self) -> Iterator[tuple[np.ndarray, Any, Any]]:
        """For each local facet number: the facets, and α and q of k ∂u/∂n + α u = q fitted along them."""
        problem, mesh, dim = self.problem, self.mesh, self.mesh.dim
        space, boundary = fem.functionspace(self.grid, ("DG", self.degree)), problem.domain.boundary
        facet = [None, basix.CellType.interval, basix.CellType.triangle][dim - 1]
        rule = barycentric(basix.make_quadrature(facet, 2 * self.degree)[0] if facet else np.empty((1, 0)))
        for opposite in range(dim + 1):
            bary = np.insert(rule, opposite, 0, axis=1)
            shapes = space.element.basix_element.tabulate(0, bary[:, 1:].copy())[0, :, :, 0]
            data, found = (fem.Function(space), fem.Function(space)), []
            for condition in (each for each in problem.conditions if each.kind != "dirichlet"):
                cells = np.flatnonzero(np.isin(mesh.labels[:, opposite], condition.pieces))
                if not cells.size:
                    continue
                x, piece = (
                    mesh.place(cells, bary).reshape(-1, dim),
                    mesh.labels[cells, opposite].repeat(len(bary)),
                )
                t = (
                    boundary.parameter(piece, x @ [1, 1j])[:, None]
                    if isinstance(boundary, Curves)
                    else 0 * x[:, 1:]
                )
                values = problem.natural(condition, x, boundary.at(piece, t)[1])
                for function, value in zip(data, values, strict=True):
                    fit = np.linalg.lstsq(shapes, value.reshape(len(cells), -1).T, rcond=1e-10)[0]
                    function.x.array[space.dofmap.list[self.renumbered[cells]]] = fit.T
                found += self.renumbered[cells].tolist()
            local = opposite if dim > 1 else 1 - opposite  # an interval's facets are numbered as its vertices
            yield np.array([(cell, local) for cell in sorted(found)], dtype=np.int32).ravel(), *data

    def nodes(self, pieces: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """The unknowns on some pieces of the boundary, with repeats, and their places."""
        cells, opposite = self.mesh.facets(pieces)
        bary = barycentric(self.element.points)
        on = (abs(bary) < 1e-12).T[opposite]
        return self.space.dofmap.list[self.renumbered[cells]][on], self.mesh.place(cells, bary)[on]

    def twins(self) -> np.ndarray:
        """Each unknown's number once periodic sides are joined."""
        size, pairs = len(self.u.x.array), []
        for tie in self.problem.periodic:
            (near, x), (far, y) = self.nodes(tie.pieces), self.nodes(tie.far_pieces)
            gap, nearest = KDTree(y).query(x + tie.shift)
            if gap.max() > 100 * self.problem.domain.tolerance:
                raise Unsupported("the mesh differs between the periodic sides")
            pairs.append([near, far[nearest]])
        if not pairs:
            return np.arange(size)
        links = np.hstack(pairs)
        return connected_components(sparse.coo_array((np.ones(links.shape[1]), tuple(links)), (size, size)))[
            1
        ]

    def values(self, x: np.ndarray) -> np.ndarray:
        return self.u.eval(*self.locate(x)).reshape(-1)

    def gradient(self, x: np.ndarray) -> np.ndarray:
        return self.slopes.eval(*self.locate(x)).reshape(x.shape)

    @cached_property
    def slopes(self) -> Any:
        space = fem.functionspace(self.grid, ("DG", self.degree, (self.mesh.dim,)))
        slopes = fem.Function(space)
        slopes.interpolate(
            fem.Expression(ufl.grad(self.u), space.element.interpolation_points, jit_options=JIT)
        )
        return slopes

    @cached_property
    def tree(self) -> Any:
        return dolfinx.geometry.bb_tree(self.grid, self.mesh.dim, padding=self.problem.domain.tolerance)

    def locate(self, x: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """Points in 3D and their cells. dolfinx's own test has a fixed tolerance, too wide for tiny cells."""
        mesh, padded = self.mesh, np.pad(x, ((0, 0), (0, 3 - x.shape[1])))
        near = dolfinx.geometry.compute_collisions_points(self.tree, padded)
        point, cells = np.repeat(np.arange(len(x)), np.diff(near.offsets)), self.original[near.array]
        offset = x[point] - mesh.points[mesh.cells[cells, 0]]
        depth = barycentric(np.linalg.solve(mesh.jacobians[cells], offset[..., None])[..., 0]).min(1)
        # Between an arc and its chord, the straight cell that holds a point is of the wrong material.
        depth -= 0.5 * (mesh.material[cells] != self.problem.domain.material(x)[point])
        order, best = np.lexsort((-depth, point)), np.full(len(x), -1)
        held, first = np.unique(point[order], return_index=True)
        best[held] = cells[order[first]]
        if (lost := best < 0).any():
            best[lost] = KDTree(mesh.points[mesh.cells].mean(1)).query(x[lost])[1]
        return padded, self.renumbered[best].astype(np.int32)


def barycentric(reference: np.ndarray) -> np.ndarray:
    return np.column_stack([1 - reference.sum(1), reference])


def curved_cells(mesh: Mesh, shape: Any) -> tuple[np.ndarray, np.ndarray]:
    """Triangles of higher order, with their nodes on the true circles: node numbers, and the nodes."""
    (edges, edge_count), cells = mesh.edges, np.arange(len(mesh.cells))
    bary, along = barycentric(shape.basix_element.points), np.arange(shape.degree - 1)
    forward = (mesh.cells[:, [1, 0, 0]] < mesh.cells[:, [2, 2, 1]])[..., None]
    on_edges = len(mesh.points) + len(along) * edges[..., None] + np.where(forward, along, along[::-1])
    inner = len(bary) - 3 * shape.degree
    inside = len(mesh.points) + len(along) * edge_count + inner * cells[:, None] + np.arange(inner)
    numbers = np.column_stack([mesh.cells, on_edges.reshape(len(cells), -1), inside])
    points = np.empty((numbers.max() + 1, 2))
    points[numbers] = mesh.place(cells, bary)
    return numbers, points


def petsc_settings(problem: Problem, degree: int) -> dict[str, Any]:
    if not problem.coercive:
        return LU
    if problem.dim == 1 or (problem.dim == 2 and degree > 1):
        return CHOLESKY
    return HYPRE | {f"pc_hypre_boomeramg_{name}": value for name, value in BOOMERAMG[problem.dim].items()}


def linear_solve(matrix: Any, b: Any, settings: dict[str, Any]) -> tuple[np.ndarray, float]:
    """x and ‖Ax − b‖/‖b‖. PETSc's options are global, so they go under a prefix and are taken out again."""
    ksp, options = PETSc.KSP().create(MPI.COMM_SELF), PETSc.Options("pdeduel_")
    x, r = matrix.createVecs()
    try:
        for name, value in settings.items():
            options[name] = value
        ksp.setOptionsPrefix("pdeduel_")
        ksp.setOperators(matrix)
        ksp.setErrorIfNotConverged(True)
        ksp.setFromOptions()
        ksp.solve(b, x)
        matrix.mult(x, r)
        return x.array.copy(), float(np.linalg.norm(r.array - b.array) / (b.norm() or 1))
    finally:
        for name in settings:
            del options[name]
        ksp.destroy()


solver = FEniCSx()
