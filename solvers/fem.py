"""Adaptive quartic finite elements, graded into corners, peaks and layers: our strongest classical solver."""

from pdeduel.classical import AdaptiveElements

solver = AdaptiveElements(degree=4, max_unknowns=250_000, tolerance=1e-10)
