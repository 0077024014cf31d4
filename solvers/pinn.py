"""Our strongest PINN: float64 Gauss–Newton, on a network that sizes itself.

It solves for the last layer of ever wider sine networks. If that falls short of round-off, it trains a deep
tanh network by Levenberg–Marquardt, and keeps whichever does better on fresh points. Setting `hidden` trains
just that network, by Levenberg–Marquardt.
"""

from pdeduel.neural import PINN

solver = PINN(dtype="float64", steps=500, boundary_weight=1000.0)
