"""The textbook variational loss: Σ|∇u|² over a lattice's interior plus Σ(u − g)² over its boundary."""

from pdeduel.neural import LatticeRitz

# The sums depend on the unit of length: with unit="circumradius" their minimiser is nearly constant.
solver = LatticeRitz(unit="spacing", activation="sin", gain=16.0, steps=3000, batch=1024, rate=1e-2)
