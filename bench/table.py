"""Both products' figures, as a Markdown table."""

from collections.abc import Mapping, Sequence
from typing import NamedTuple


class Figure(NamedTuple):
    """Less is better. `target` is the least that Salt's value, divided by Trona's, should be.

    `most` is a promise: the command fails if Trona's value is above it.
    """

    label: str
    value: float
    unit: str
    target: float | None = None
    most: float | None = None

    @property
    def is_over(self) -> bool:
        return self.most is not None and self.value > self.most

    def __str__(self) -> str:
        decimals = 0 if isinstance(self.value, int) or self.value >= 100 else 1 if self.value >= 10 else 2
        return f"{self.value:,.{decimals}f} {self.unit}".rstrip()


def render(figures: Mapping[str, Sequence[Figure]]) -> str:
    """`figures` is by product. Rows keep the order in which they were measured."""
    trona, salt = ({figure.label: figure for figure in figures.get(name, ())} for name in ("trona", "salt"))
    rows = [["Work", "Trona", "Salt", "Ratio", "Target"]]
    rows += [_row(label, trona.get(label), salt.get(label)) for label in trona | salt]
    first, *others = (max(map(len, column)) for column in zip(*rows, strict=True))
    rows.insert(1, ["-" * first, *(":".rjust(width, "-") for width in others)])
    return "\n".join(
        f"| {' | '.join([label.ljust(first), *map(str.rjust, cells, others)])} |" for label, *cells in rows
    )


def _row(label: str, trona: Figure | None, salt: Figure | None) -> list[str]:
    cells = [label, str(trona or ""), str(salt or "")]
    if trona and trona.most is not None:
        return [*cells, "", f"at most {trona.most:g}, {'missed' if trona.is_over else 'met'}"]
    if not (trona and salt and trona.value):
        return [*cells, "", ""]
    ratio = salt.value / trona.value
    verdict = f"{trona.target:g}x, {'met' if ratio >= trona.target else 'missed'}" if trona.target else ""
    return [*cells, f"{ratio:.1f}x", verdict]
