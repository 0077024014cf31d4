"""The Lagrange element of any degree on a simplex of any dimension."""

from __future__ import annotations

from dataclasses import dataclass
from functools import cache, cached_property
from itertools import combinations, product

import numpy as np


@cache
def compositions(total: int, parts: int) -> np.ndarray:
    """Every way (n, parts) to write `total` as an ordered sum of positive integers."""
    ways = [way for way in product(range(1, total + 1), repeat=parts) if sum(way) == total]
    return np.array(ways, dtype=int).reshape(-1, parts)


@dataclass(frozen=True)
class Lagrange:
    """Evenly spaced nodes: those at vertices first, then on edges, then on faces, then inside."""

    dim: int
    degree: int

    @cached_property
    def indices(self) -> np.ndarray:
        """The nodes' barycentric coordinates (n, d + 1), times the degree."""
        corners = np.eye(self.dim + 1, dtype=int)
        sizes = range(1, self.dim + 2)
        return np.concatenate(
            [compositions(self.degree, size) @ corners[part] for size in sizes for part in self.parts(size)]
        )

    def parts(self, size: int) -> np.ndarray:
        """The local vertices of each part that has `size` of them: for 2, the edges."""
        return np.array(list(combinations(range(self.dim + 1), size)))

    @property
    def nodes(self) -> np.ndarray:
        return self.indices / self.degree

    @property
    def shared(self) -> int:
        """How many nodes lie on the cell's boundary."""
        return len(self.indices) - len(compositions(self.degree, self.dim + 1))

    @cached_property
    def facet_nodes(self) -> np.ndarray:
        """The nodes (d + 1, ·) on the facet opposite each vertex."""
        return np.array([np.flatnonzero(column == 0) for column in self.indices.T])

    def values(self, bary: np.ndarray) -> np.ndarray:
        """The basis (q, n) at barycentric points (q, d + 1)."""
        return self._factors(bary)[0].prod(0).T

    def slopes(self, bary: np.ndarray) -> np.ndarray:
        """Its derivatives (q, d, n) along the edges that leave vertex 0."""
        value, slope = self._factors(bary)
        partial = np.array([slope[i] * np.delete(value, i, 0).prod(0) for i in range(self.dim + 1)])
        return (partial[1:] - partial[0]).transpose(2, 0, 1)

    def _factors(self, bary: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """A basis function is Πᵢ binomial(degree·λᵢ, indexᵢ): its factors (d + 1, n, q), and their slopes."""
        t = self.degree * bary.T
        value, slope = np.ones((self.degree + 1, *t.shape)), np.zeros((self.degree + 1, *t.shape))
        for j in range(self.degree):
            value[j + 1] = value[j] * (t - j) / (j + 1)
            slope[j + 1] = (slope[j] * (t - j) + self.degree * value[j]) / (j + 1)
        pick = self.indices.T, np.arange(self.dim + 1)[:, None]
        return value[pick], slope[pick]


lagrange = cache(Lagrange)
