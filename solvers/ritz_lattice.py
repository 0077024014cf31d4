"""The textbook variational loss: Σ|∇u|² over a lattice's interior plus Σ(u − g)² over its boundary."""

from pdeduel.neural import LatticeRitz

# The sums depend on the unit of length: with unit="circumradius" their minimiser is nearly constant.
solver = LatticeRitz(unit="spacing", hidden=(32, 32, 32), activation="sin", steps=6000, batch=1024, rate=1e-2)
