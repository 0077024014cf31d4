"""Short ways to write problems in tests."""

from pdeduel.pde import define_problem

SQUARE = {"rectangle": [[0, 1], [0, 1]]}
CENTRED = {"rectangle": [[-1, 1], [-1, 1]]}
LINE = {"interval": [0, 1]}
ELL = {"polygon": [[0, 0], [1, 0], [1, 1], [-1, 1], [-1, -1], [0, -1]]}


def disc(x, y, radius, **more):
    return {"disc": {"center": [x, y], "radius": radius}, **more}


def on(parts, **condition):
    return {"on": parts, **condition}


def tables(domain=SQUARE, *conditions, exact=None, **more):
    """A problem's tables. k, b, c and f go into the equation; with no conditions, all is Dirichlet."""
    equation = {key: more.pop(key) for key in "kbcf" if key in more}
    conditions = conditions or [on("all", dirichlet=0 if exact is None else "exact")]
    solution = {} if exact is None else {"exact": exact}
    return {"domain": domain, "equation": equation, "conditions": conditions, "solution": solution, **more}


def problem(*args, **keywords):
    return define_problem("p", **tables(*args, **keywords))
