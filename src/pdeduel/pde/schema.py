"""The keys of a problem file, and messages for those that are wrong."""

from __future__ import annotations

from collections.abc import Iterator
from contextlib import contextmanager
from typing import Annotated, Any, ClassVar

from pydantic import BaseModel, BeforeValidator, Field, PlainValidator, ValidationError, model_validator

from pdeduel.errors import BadInput, unknown
from pdeduel.pde.expression import MAX_DIM
from pdeduel.pde.shapes import MAX_VERTICES

MAX_SHAPES = 2_000
MAX_ENTRIES = 10_000


def _value(value: Any) -> float | str:
    if isinstance(value, bool) or not isinstance(value, int | float | str):
        raise ValueError("must be a number, or an expression in quotes")
    if isinstance(value, int) and abs(value) > 1e308:
        raise ValueError("is too large a number")
    return value


Value = Annotated[float | str, PlainValidator(_value)]
Pair = Annotated[list[Value], Field(min_length=2, max_length=2)]
_listed = BeforeValidator(lambda value: value if isinstance(value, list) else [value])
Vector = Annotated[list[Value], _listed]


class Table(BaseModel):
    one_of: ClassVar[tuple[str, ...]] = ()

    @model_validator(mode="before")
    @classmethod
    def _check_keys(cls, data: Any) -> Any:
        if not isinstance(data, dict):
            raise ValueError(f"must be a table, with keys from: {', '.join(cls.model_fields)}")
        for key in data:
            if key not in cls.model_fields:
                raise ValueError(unknown("key", str(key), cls.model_fields))
        given = [key for key in cls.one_of if data.get(key) is not None]
        if cls.one_of and len(given) != 1:
            found = f", but has {' and '.join(given)}" if given else ""
            raise ValueError(f"needs exactly one of {', '.join(cls.one_of)}{found}")
        return data

    @property
    def kind(self) -> str:
        return next(key for key in self.one_of if getattr(self, key) is not None)


class DiscTable(Table):
    center: Pair = Field(default=[0, 0])
    radius: Value


class KochTable(Table):
    level: Value
    radius: Value = 1


class CubeTable(Table):
    dim: Value
    range: Pair


class ShapeTable(Table):
    one_of = ("interval", "rectangle", "polygon", "disc", "koch", "box", "cube")
    interval: Pair | None = None
    rectangle: Annotated[list[Pair], Field(min_length=2, max_length=2)] | None = None
    polygon: Annotated[list[Pair], Field(min_length=3, max_length=MAX_VERTICES)] | None = None
    disc: DiscTable | None = None
    koch: KochTable | None = None
    box: Annotated[list[Pair], Field(min_length=1, max_length=MAX_DIM)] | None = None
    cube: CubeTable | None = None


class HoleTable(ShapeTable):
    name: str | None = None


class DomainTable(ShapeTable):
    holes: list[HoleTable] = Field(default=[], max_length=MAX_SHAPES)


class RegionTable(ShapeTable):
    name: str | None = None
    k: Value | None = None
    c: Value | None = None
    f: Value | None = None


class EquationTable(Table):
    k: Value = 1
    b: Vector | None = None
    c: Value = 0
    f: Value = 0


class RobinTable(Table):
    a: Value
    b: Value
    g: Value


class PointTable(Table):
    at: Vector
    value: Value


class ConditionTable(Table):
    one_of = ("dirichlet", "neumann", "flux", "robin", "periodic", "pin", "mean")
    name: str | None = None
    on: Annotated[list[str], _listed, Field(min_length=1)] | None = None
    dirichlet: Value | None = None
    neumann: Value | None = None
    flux: Value | None = None
    robin: RobinTable | None = None
    periodic: Annotated[list[str], Field(min_length=2, max_length=2)] | None = None
    pin: PointTable | None = None
    mean: Value | None = None


class SolutionTable(Table):
    exact: Value | None = None
    data: str | None = None
    probes: list[PointTable] = Field(default=[], max_length=MAX_ENTRIES)


class ProblemTable(Table):
    title: str = ""
    source: str = ""
    description: str = ""
    parameters: dict[str, Value] = Field(default={}, max_length=MAX_ENTRIES)
    domain: DomainTable
    regions: list[RegionTable] = Field(default=[], max_length=MAX_SHAPES)
    equation: EquationTable = Field(default=EquationTable())
    conditions: list[ConditionTable] = Field(default=[], max_length=MAX_ENTRIES)
    solution: SolutionTable = Field(default=SolutionTable())


@contextmanager
def at(place: str) -> Iterator[None]:
    """Prefix the place to any complaint raised inside."""
    try:
        yield
    except BadInput as error:
        raise BadInput(f"{place}: {error}") from None


def validate(data: dict[str, Any]) -> ProblemTable:
    try:
        return ProblemTable.model_validate(data)
    except ValidationError as errors:
        error = errors.errors(include_input=False)[0]
    place = "".join(f"[{key}]" if isinstance(key, int) else f".{key}" for key in error["loc"]).lstrip(".")
    context = error.get("ctx", {})
    tables = place.endswith(("conditions", "regions", "holes", "probes"))
    messages = {
        "value_error": "{error}",
        "missing": "is missing",
        "too_short": "needs at least {min_length} entries, but has {actual_length}",
        "too_long": "has too many entries; the limit is {max_length:,}",
        "list_type": "must be a list: write each entry under double brackets"
        if tables
        else "must be a list, as in [0, 1]",
        "dict_type": "must be a table of names and values",
        "string_type": "must be text, in quotes",
    }
    message = messages[error["type"]].format(**context) if error["type"] in messages else error["msg"]
    raise BadInput(f"{place}: {message}" if place else message)
