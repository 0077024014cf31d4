"""The usual next step from the textbook: float64, a scaled loss, a short run of Adam, and then L-BFGS."""

from pdeduel.neural import PINN

solver = PINN(hidden=(24, 24), optimiser="lbfgs", steps=4000, boundary_weight=10.0, features=False)
