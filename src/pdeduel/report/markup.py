"""Tables as LaTeX and as Markdown, in which users' words stay words."""

import re
import unicodedata

from pdeduel.report.tables import Cell, Table
from pdeduel.terminal import escape

ROWS_A_PAGE = 20

_TEX = {
    **{sign: "\\" + sign for sign in "&%#_{}"},
    **{sign: f"{{{sign}}}" for sign in "[]*-`'"},  # no optional arguments after a line break, no ligatures
    "$": r"{\char36}",  # \$ would bring in a bitmap font
    "\\": r"\textbackslash{}",
    "~": r"\textasciitilde{}",
    "^": r"\textasciicircum{}",
    "<": r"\textless{}",
    ">": r"\textgreater{}",
    "|": r"\textbar{}",
    '"': r"\texttt{\char34}",
    **{
        sign: f"${command}$"
        for sign, command in zip(
            "×≈−±·∂∇∞≤≥→²³",
            r"\times \approx - \pm \cdot \partial \nabla \infty \le \ge \to {}^2 {}^3".split(),  # noqa: SIM905
            strict=True,
        )
    },
    **{
        sign: f"$\\{name.capitalize() if sign.isupper() else name}$"
        for sign in "αβγδεζηθικλμνξπρστυφχψωΓΔΘΛΞΠΣΦΨΩ"
        for name in [unicodedata.name(sign).split()[-1].lower().replace("lamda", "lambda")]
    },
}
_BUILT_IN = "–—‘’“”°µßæÆœŒøØłŁàáâãäåçèéêëìíîïñòóôõöùúûüýÿÀÁÂÃÄÅÇÈÉÊËÍÎÑÓÔÖÚÜčćďěňřšśťůžźżőűğşČŘŠŚŽ"


def tex(text: str) -> str:
    """Text that plain pdflatex prints as typed. A character that its fonts lack becomes its code point."""
    return "".join(
        _TEX.get(c) or (c if (c.isascii() and c.isprintable()) or c in _BUILT_IN else f"(U+{ord(c):04X})")
        for c in " ".join(unicodedata.normalize("NFC", text).split())
    )


def latex_table(table: Table, caption: str, label: str) -> str:
    """Floats that need only booktabs: one, or several if the table is longer than a page."""
    align = "".join("l" if cell.value is None else "r" for cell in table.rows[0])
    floats = []
    for start in range(0, len(table.rows), ROWS_A_PAGE):
        rows = [list(map(_latex_cell, row)) for row in table.rows[start : start + ROWS_A_PAGE]]
        floats += [
            r"\begin{table}[htbp]",
            r"\centering\footnotesize\setlength{\tabcolsep}{4pt}",
            rf"\caption{{{tex(caption)} {_powers(tex(table.note))}}}\smallskip",
            rf"\label{{tab:{label}{f':{start // ROWS_A_PAGE + 1}' * (start > 0)}}}",
            rf"\begin{{tabular}}{{@{{}}{align}@{{}}}}",
            r"\toprule",
            " & ".join(_powers(tex(name)) for name in table.head) + r" \\",
            r"\midrule",
            *(" & ".join(row) + r" \\" for row in rows),
            r"\bottomrule",
            r"\end{tabular}",
            r"\end{table}",
        ]
    return "\n".join(floats) + "\n"


def _latex_cell(cell: Cell) -> str:
    text, note = tex(cell.text), _powers(tex(cell.note))
    if cell.value is not None:
        text, note = (_powers(part).replace("{-}", "$-$") for part in (text, note))
    if cell.best:
        text = rf"{{\bfseries\boldmath {text}}}"
    side = "l" if cell.value is None else "r"
    return (
        rf"\begin{{tabular}}[t]{{@{{}}{side}@{{}}}}{text}\\\scriptsize {note}\end{{tabular}}"
        if note
        else text
    )


def _powers(text: str) -> str:
    """3.4e-5, once escaped, as mathematics."""
    number = r"(?<![\w.])(\d(?:\.\d+)?)e(?:\{(-)\}|\+)?0?(\d+)\b"
    return re.sub(
        number, lambda m: "$" + rf"{m[1]}{{\times}}" * (m[1] != "1") + f"10^{{{m[2] or ''}{m[3]}}}$", text
    )


def markdown_table(table: Table) -> str:
    def cell(one: Cell) -> str:
        text = f"**{escape(one.text)}**" if one.best else escape(one.text)
        return f"{text} ({escape(one.note)})" if one.note else text

    rule = ["---" if one.value is None else "---:" for one in table.rows[0]]
    rows = [list(map(escape, table.head)), rule, *(list(map(cell, row)) for row in table.rows)]
    note = ["", escape(table.note)] if table.note else []
    return "\n".join([*(f"| {' | '.join(row)} |" for row in rows), *note])
