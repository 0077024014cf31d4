"""The energy of `ritz` over a sum of trainable grids: a hybrid, close to finite elements trained by Adam."""

from pdeduel.neural import GridRitz

# None: chosen from the problem's dimension and singular corners.
solver = GridRitz(cells=None, extra=None, steps=None, points=None, penalty=None, rate=1e-2)
