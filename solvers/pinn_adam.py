"""The textbook PINN: float32, unscaled mean squares on 200 fixed points, and full-batch Adam."""

from pdeduel.neural import PINN

solver = PINN(
    hidden=(32, 32),
    optimiser="adam",
    steps=4000,
    rate=1e-3,
    points=200,
    boundary_points=100,
    dtype="float32",
    scaled=False,
    features=False,
)
