"""Second-order finite differences on ever finer grids, with six neighbours on the snowflake's lattice."""

from pdeduel.classical import FiniteDifferences

solver = FiniteDifferences(max_unknowns=600_000)
