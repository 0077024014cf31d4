"""Deep Ritz: a plain sine network minimises the properly weighted energy, on fresh points at every step."""

from pdeduel.neural import Ritz

# None: chosen from the problem's dimension, holes and singular corners.
solver = Ritz(hidden=None, steps=None, points=None, penalty=None, rate=2e-2)
