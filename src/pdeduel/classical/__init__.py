"""Finite differences and finite elements, and the reference for problems with no known solution."""

from pdeduel.classical.adaptive import AdaptiveElements, reference
from pdeduel.classical.differences import FiniteDifferences
from pdeduel.classical.elements import FiniteElements

__all__ = ["AdaptiveElements", "FiniteDifferences", "FiniteElements", "reference"]
