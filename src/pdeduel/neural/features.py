"""Inputs that follow from the geometry, for what a smooth function of x and y is slow to learn."""

from __future__ import annotations

from collections.abc import Iterator
from dataclasses import dataclass
from functools import partial

import numpy as np

from pdeduel.neural.model import JetFunction, coordinates
from pdeduel.pde import Curves, Disc, Domain, Problem
from pdeduel.pde.boundary import as_complex
from pdeduel.pde.corners import Corners, corners

MOST = 8  # holes, and corners: with more, each would add inputs and little else
MULTIPOLES = 450  # terms, over all the holes


def singular_corners(problem: Problem) -> Corners:
    """The corners at which u may have no square-integrable second derivatives, or only just."""
    found = corners(problem)
    keep = found.exponent < 1 + 1e-6
    return Corners(found.x[keep], found.exponent[keep], found.jump[keep])


@dataclass(frozen=True, eq=False)
class Features:
    """A network's inputs, in groups that each describe one place; the first is the whole domain.

    The `terms` that follow them are functions of which u needs only a multiple.
    """

    groups: tuple[JetFunction, ...]
    sizes: tuple[int, ...]
    terms: tuple[JetFunction, ...] = ()

    def __call__(self, x: np.ndarray) -> np.ndarray:
        return np.concatenate([group(x) for group in (*self.groups, *self.terms)], 2)


def features(problem: Problem, local: bool = True, base: JetFunction | None = None) -> Features:
    """The coordinates, or `base`; and if `local`, polar ones about round holes and singular corners."""
    domain = problem.domain
    groups = [base or partial(coordinates, domain)]
    if local:
        discs = _round_holes(domain)
        groups += [partial(_polar, disc, domain.size) for disc in discs if len(discs) <= MOST]
        wedges = _wedges(domain, singular_corners(problem), MOST)
        groups += [partial(_leading, tip, axis, min(power, 0.9)) for tip, axis, power in wedges]
    spot = domain.sample(1, np.random.default_rng(0)).x
    return Features(tuple(groups), tuple(group(spot).shape[2] for group in groups))


def corner_series(problem: Problem) -> list[JetFunction]:
    """For each corner, mild ones too, the first terms of the series that u has there."""
    series: list[JetFunction] = []
    for tip, axis, power in _wedges(problem.domain, corners(problem), 2 * MOST):
        powers = (power or 1) * np.arange(1, 6)
        if powers[0] < 4.1:
            series.append(partial(_powers, tip, 2 * axis, powers[powers < 4.1]))
    return series


def hole_series(domain: Domain) -> list[JetFunction]:
    """For each round hole, where they are too many for inputs of their own, the first terms of u about it."""
    discs = _round_holes(domain)
    if not MOST < len(discs) <= MULTIPOLES / 3:
        return []
    return [partial(_multipoles, disc, min((MULTIPOLES // len(discs) - 1) // 2, 4)) for disc in discs]


def _round_holes(domain: Domain) -> list[Disc]:
    return [hole for hole in domain.holes.values() if isinstance(hole, Disc)]


def _multipoles(disc: Disc, order: int, x: np.ndarray) -> np.ndarray:
    """log r, and both parts of (radius/z)ⁿ up to `order`."""
    z, powers = as_complex(x - disc.center)[:, None], np.arange(1, order + 1)
    values = (disc.radius / z) ** powers
    jet = _both_parts(np.hstack([values, np.log(z / disc.radius)]), np.hstack([-powers * values / z, 1 / z]))
    return jet[:, :, :-1]  # the angle, which does not close about the hole


def _both_parts(values: np.ndarray, slopes: np.ndarray) -> np.ndarray:
    """The jet of the real and then the imaginary parts of analytic functions. All are harmonic."""
    values, slopes = (np.hstack([part, -1j * part]) for part in (values, slopes))
    return np.stack([values.real, slopes.real, -slopes.imag, 0 * values.real])


def _polar(disc: Disc, size: float, x: np.ndarray) -> np.ndarray:
    """log r, from −1 on the circle to 1 across the domain; cos φ; and sin φ."""
    z, stretch = as_complex(x - disc.center), 2 / np.log(size / disc.radius)
    r, turn = abs(z), np.sign(z)
    values = np.stack([stretch * np.log(r / disc.radius) - 1, turn.real, turn.imag], 1)
    slopes = np.stack([stretch * turn, -1j * turn * turn.imag, 1j * turn * turn.real], 1) / r[:, None]
    return np.stack([values, slopes.real, slopes.imag, values * [0, -1, -1] / r[:, None] ** 2])


def _powers(tip: complex, axis: complex, powers: np.ndarray, x: np.ndarray) -> np.ndarray:
    """Both parts of each w^p, times log w where p is whole, for w = (z − tip)/axis."""
    w = (as_complex(x)[:, None] - tip) / axis
    w[abs(w) < 1e-15] = 1e-15
    whole, log = abs(powers - powers.round()) < 1e-6, np.log(w)
    plain = np.exp(powers * log)
    values = np.where(whole, plain * log, plain)
    return _both_parts(values, (powers * values + whole * plain) / (w * axis))


def _leading(tip: complex, axis: complex, power: float, x: np.ndarray) -> np.ndarray:
    """Bounded inputs for a corner: both parts of w^power or, where u jumps (power 0), the angle alone."""
    jet = _powers(tip, axis, np.array([power]), x)
    return jet if power else jet[:, :, 1:]


def _wedges(domain: Domain, found: Corners, most: int) -> Iterator[tuple[complex, complex, float]]:
    """The tip, an axis into the domain, and the exponent (0 at a jump) of corners that have a branch cut."""
    curves = domain.boundary
    if not isinstance(curves, Curves) or len(found.x) > most:
        return
    for tip, power, jump in zip(as_complex(found.x), found.exponent, found.jump, strict=True):
        pieces = np.array([abs(curves.start - tip).argmin(), abs(curves.end - tip).argmin()])
        if abs(curves.start[pieces[0]] - tip) > 2 * domain.tolerance:
            continue  # a corner of an interface, inside the domain
        outward = np.sign(as_complex(curves.at(pieces, np.array([[0.0], [1.0]]))[1].sum(0)))
        cut = Curves.straight(*(tip + outward * domain.size * np.array([[1e-6], [2]])))
        if not len(cut.crossings(curves, domain.tolerance)[0]):  # or the cut would re-enter the domain
            yield tip, -outward * domain.size / 2, 0 if jump else power
