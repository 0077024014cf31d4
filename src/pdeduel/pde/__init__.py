"""Problems as data: geometry, equation and conditions, the file reader, and the checks of well-posedness."""

from pdeduel.pde.boundary import Boundary, Curves, Points
from pdeduel.pde.checks import check, hidden_interface
from pdeduel.pde.conditions import Condition, Mean, Periodic, Pin
from pdeduel.pde.domain import Domain
from pdeduel.pde.expression import Expression
from pdeduel.pde.lattice import Lattice
from pdeduel.pde.mesh import Mesh
from pdeduel.pde.meshing import lattice_mesh, triangulate
from pdeduel.pde.problem import Problem
from pdeduel.pde.quadrature import quadrature
from pdeduel.pde.reader import define_problem, read_problem
from pdeduel.pde.shapes import Box, Disc, Koch, Polygon

__all__ = [
    "Boundary",
    "Box",
    "Condition",
    "Curves",
    "Disc",
    "Domain",
    "Expression",
    "Koch",
    "Lattice",
    "Mean",
    "Mesh",
    "Periodic",
    "Pin",
    "Points",
    "Polygon",
    "Problem",
    "check",
    "define_problem",
    "hidden_interface",
    "lattice_mesh",
    "quadrature",
    "read_problem",
    "triangulate",
]
