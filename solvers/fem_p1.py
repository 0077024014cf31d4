"""Linear finite elements from scikit-fem, on uniformly refined meshes."""

from pdeduel.classical import FiniteElements

solver = FiniteElements(degree=1, max_unknowns=200_000)
