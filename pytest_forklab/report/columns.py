"""Plain text in columns, for a terminal."""

from collections.abc import Sequence

from ..errors import printable


def in_columns(rows: Sequence[Sequence[str]], widest: int = 60) -> list[str]:
    """One line for each row, with each cell cut at `widest` and padded to its column's width."""
    cells = [[one_line(cell, widest) for cell in row] for row in rows]
    widths = [max(map(len, column)) for column in zip(*cells, strict=True)]
    return ["  ".join(map(str.ljust, row, widths)).rstrip() for row in cells]


def one_line(text: str, widest: int) -> str:
    text = printable(" ".join(text[: 4 * widest].split()))
    return text if len(text) <= widest else f"{text[: widest - 3]}..."


def figure(number: float, digits: int = 3) -> str:
    """With `digits` significant digits, or all those before the point."""
    return f"{number:,.0f}" if 10**digits <= abs(number) < 1e15 else f"{number:.{digits}g}"
