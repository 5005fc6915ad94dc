"""The look that all pictures share, and how they are written."""

import io
from pathlib import Path
from typing import Any

from matplotlib.axes import Axes
from matplotlib.colors import LinearSegmentedColormap
from matplotlib.figure import Figure
from matplotlib.ticker import MaxNLocator, MultipleLocator

from mintorus.errors import InputError
from mintorus.runtime.disk import FilePath, atomic_write, check_output
from mintorus.torus.inputs import Input

INK, MUTED, FAINT = "#1f2933", "#5f6b7a", "#e6e9ee"
FIT, ALERT = "#1d5fa8", "#c8402f"
# A certain bound, a probable one and an estimate never share a colour. Each has a darker shade.
BANDS = {
    "guaranteed": ("#2a9d8f", "#12524b"),
    "probable": ("#8e6bbf", "#432a6b"),
    "estimated": ("#e9a23b", "#9a4f12"),
}
SURFACE = LinearSegmentedColormap.from_list(
    "surface", ["#f7fafc", "#c9dff0", "#7fb2dc", "#3b7dbf", "#1b4683"]
)

FONT_SIZE, DPI = 9, 150
LONGEST_LABEL, LONGEST_ROW = 42, 85  # characters
# Without dates in them, the same fit gives the same file.
FORMATS: dict[str, dict[str, Any]] = {
    "png": {},
    "svg": {"Date": None},
    "pdf": {"CreationDate": None},
}


class Picture(Figure):
    """A figure that a notebook shows although pyplot never saw it."""

    def __init__(self, width: float, height: float) -> None:
        super().__init__((width, height), facecolor="white")
        self.set_layout_engine("constrained", w_pad=0.08, h_pad=0.06)

    def _repr_png_(self) -> bytes:
        self.savefig(file := io.BytesIO(), format="png", dpi=100)
        return file.getvalue()


def file_format(path: FilePath) -> str:
    """The format that the name asks for. It refuses, before any drawing, what cannot be written."""
    suffix = Path(path).suffix.lower().lstrip(".")
    if suffix not in FORMATS:
        raise InputError(
            f"Cannot write the picture {path}: its name must end in .png, .svg or .pdf."
        )
    check_output(path)
    return suffix


def save(figure: Figure, path: FilePath) -> None:
    suffix = file_format(path)
    with atomic_write(path) as file:
        figure.savefig(file, format=suffix, dpi=DPI, metadata=FORMATS[suffix])


def literal(text: str, longest: int = LONGEST_LABEL) -> dict[str, Any]:
    """The properties of a Text that shows a user's words as they are, on one line."""
    shown = "".join(character if character.isprintable() else " " for character in text)
    if len(shown) > longest:
        shown = shown[: longest - 1] + "…"
    return {"text": shown, "parse_math": False, "usetex": False}


def dress(axes: Axes, x: str = "", y: str = "", title: str = "", *, grid: bool = True) -> None:
    """Light axes, with literal labels."""
    axes.set_facecolor("white")
    axes.set_axisbelow(True)
    axes.spines[["top", "right"]].set_visible(False)
    axes.spines[:].set(color=MUTED, linewidth=0.6)
    axes.tick_params(which="both", colors=MUTED, labelsize=FONT_SIZE - 0.5, width=0.6, length=2.5)
    axes.grid(False)
    if grid:
        axes.grid(True, color=FAINT, linewidth=0.6)
    for axis, label in (axes.xaxis, x), (axes.yaxis, y):
        axis.label.set(**literal(label), color=INK, fontsize=FONT_SIZE)
        axis.offsetText.set(color=MUTED, fontsize=FONT_SIZE - 1)
    axes.set_title("", loc="left").set(**literal(title), color=INK, fontsize=FONT_SIZE + 0.5)


def mark_input(axis: Any, entry: Input, *, narrow: bool = False) -> None:
    """Ticks at round fractions of a period in degrees or hours."""
    if entry.period in (360, 180, 120, 24, 12):
        axis.set_major_locator(MultipleLocator(entry.period / (4 if narrow else 6)))
    elif narrow:
        axis.set_major_locator(MaxNLocator(5))


def legend(figure: Figure, handles: list[Any]) -> None:
    """Entries under the panels, whose labels may be a user's words."""
    labels = [handle.get_label() for handle in handles]
    box = figure.legend(
        handles,
        ["-"] * len(handles),
        ncols=len(handles) if sum(map(len, labels)) <= LONGEST_ROW else 3,
        frameon=False,
        fontsize=FONT_SIZE,
        handlelength=1.5,
        handletextpad=0.5,
        columnspacing=1.6,
        loc="outside lower center",
    )
    for mark in box.get_lines():  # a crowd's dots are too faint to serve as a key
        mark.set(markersize=4.6, alpha=1)
    for text, label in zip(box.get_texts(), labels, strict=True):
        text.set(**literal(label, LONGEST_ROW), color=INK)
