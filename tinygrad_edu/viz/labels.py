"""What is written in a drawing's boxes and on its arrows, in Graphviz's HTML-like labels."""

import html
import re
import textwrap

import numpy as np

from tinygrad_edu.convert import Array
from tinygrad_edu.describe.nonfinite import kind_of
from tinygrad_edu.viz.derivation import Term, census, total_share
from tinygrad_edu.viz.folding import Arrow, Box
from tinygrad_edu.viz.styles import TEXT

INK, GREY, BLUE = "#1a1a1a", "#666666", "#0060a0"
_FILLS = {"parameter": "#d5efe3", "constant": "#f0f0f0", "result": "#dde6f3", "folded": "#ece4f4"}
# Ink on paper. These differ in lightness too, so that they work without colour vision.
_ALARMS = {"zero": (INK, "#f7ec7a"), "nan": ("#ffffff", "#b34700"), "inf": ("#ffffff", "#1a1a1a")}
_NEGATIVE_RGB, _POSITIVE_RGB = np.array([86, 160, 220]), np.array([235, 150, 40])

MAX_WRITTEN = 4  # rows and columns that are written out
MAX_HEAT = 16  # rows and columns of a heat map
SHARES_IN_A_BOX = 6  # written out in a sum
_SMALL = 11  # the size of a tensor's numbers, in points
_NARROW = 15  # characters in a line, where arrows are crowded
_GAP = "_" * 5


def alarm(gradient: Array) -> str:
    """Why a gradient should stand out: nan, inf or zero. It is empty for a sound one."""
    return kind_of(gradient) or ("zero" if gradient.size and not gradient.any() else "")


def font(text: str, colour: str = INK, size: int = 0, bold: bool = False) -> str:
    # Graphviz reads \N and its kin even here.
    escaped = html.escape(text, quote=False).replace("\\", "\\\\") or " "
    sized = f' POINT-SIZE="{size}"' if size else ""
    return f'<FONT COLOR="{colour}"{sized}>{f"<B>{escaped}</B>" if bold else escaped}</FONT>'


def table(rows: list[list[str]], attributes: str = 'CELLPADDING="1"') -> str:
    body = "".join(f"<TR>{''.join(cells)}</TR>" for cells in rows)
    return f'<TABLE BORDER="0" CELLSPACING="0" {attributes}>{body}</TABLE>'


def cell(content: str, attributes: str = "") -> str:
    return f"<TD{' ' * bool(attributes)}{attributes}>{content}</TD>"


def _sized(width: int, height: int) -> str:
    return f'WIDTH="{width}" HEIGHT="{height}" FIXEDSIZE="TRUE"'


_MINUS = table([[cell("", _sized(5, 1))]], f'CELLPADDING="0" BGCOLOR="white" {_sized(5, 1)}')


def _gradient_cell(text: str, gradient: Array, attributes: str = "") -> str:
    ink, paper = _ALARMS.get(alarm(gradient), (BLUE, ""))
    return cell(font(text, ink), f'BGCOLOR="{paper}" {attributes}' if paper else attributes)


class Labels:
    """`detailed` is false in a large drawing, where tensors show statistics alone.

    `narrow` breaks the lines on arrows, where many of them run side by side.
    """

    def __init__(self, detailed: bool, narrow: bool = False) -> None:
        self.detailed, self.narrow = detailed, narrow

    def grid(self, array: Array) -> Array | None:
        """The rows and columns in which a tensor is drawn, or None if it shows only statistics."""
        grid = np.atleast_2d(array if array.ndim <= 2 else array.squeeze())
        fits = self.detailed and grid.size and grid.ndim == 2 and max(grid.shape) <= MAX_HEAT
        return grid if fits else None

    def is_written_out(self, array: Array) -> bool:
        grid = self.grid(array)
        return grid is not None and max(grid.shape) <= MAX_WRITTEN

    def box(self, box: Box) -> dict[str, str]:
        """The attributes of a box."""
        term = box.terms[-1]
        kind = "folded" if box.title else term.kind
        rows = self._folded(box) if box.title else self._term(term)
        if kind == "constant":
            look = {"style": "filled,dashed", "color": GREY}
        else:
            look = {"style": "filled,rounded" if kind == "parameter" else "filled"}
        if kind == "folded":
            look |= {"shape": "box3d", "margin": "0.14,0.08"}
        if term.short != term.name:
            look["tooltip"] = re.sub(r"[^\w.]", "_", term.name)
        label = table([[row] for row in rows], 'CELLPADDING="2"')
        return {"label": f"<{label}>", "fillcolor": _FILLS[kind], **look}

    def _term(self, term: Term) -> list[str]:
        title = f"{term.name} = {term.definition()}" if term.op else term.short
        if not title:
            return [cell(font(TEXT.numbers(term.data)))]
        if term.data.ndim:
            return [cell(font(title, bold=True)), self._tensor(term)]
        equals = f"= {TEXT.numbers(term.data)}"
        if term.op is None:
            return [cell(font(f"{term.short} {equals}", bold=True)), *self._gradient(term)]
        return [cell(font(title, bold=True)), cell(font(equals)), *self._gradient(term)]

    def _tensor(self, term: Term) -> str:
        value = [[cell(font(f"shape {term.data.shape}", GREY))], [cell(self._array(term.data))]]
        halves = [cell(table(value), 'VALIGN="TOP"')]
        if gradient := self._gradient(term):
            picture = [gradient, [cell(self._elements(term.gradient))]]
            halves += [cell(table(picture), f'VALIGN="TOP" {_marked(term)}')]
        if self._is_wide(term.data) or not gradient or self._is_wide(term.gradient):
            return cell(table([[half] for half in halves], 'CELLPADDING="0"'))
        return cell(table([[halves[0], cell(" "), halves[1]]], 'CELLPADDING="0"'))

    def _is_wide(self, array: Array) -> bool:
        """Whether two like it, side by side, would be too wide to read on a phone."""
        grid = self.grid(array)
        if grid is None or not self.is_written_out(array):
            return grid is None or grid.shape[1] > 12
        return bool(grid.shape[1] * (max(len(TEXT.number(x)) for x in grid.flat) + 2) > 22)

    def _elements(self, gradient: Array) -> str:
        return self._array(gradient, BLUE)

    def _gradient(self, term: Term) -> list[str]:
        if term.gradient is None:
            return []
        shares, sides = term.shares(), ["grad"]
        if len(shares) > SHARES_IN_A_BOX or (len(shares) > 1 and term.data.ndim):
            sides.append(f"sum of {len(shares):,} shares")
        elif len(shares) > 1:
            sides.append(TEXT.total([TEXT.numbers(edge.share) for edge in shares]))
        if term.data.ndim:
            return [_gradient_cell(" = ".join(sides), term.gradient)]
        sides.append(TEXT.numbers(term.gradient))
        return [_gradient_cell(" = ".join(sides), term.gradient, _marked(term))]

    def _folded(self, box: Box) -> list[str]:
        rows = [cell(font(box.title, bold=True)), cell(font(census(box.terms), GREY))]
        if len(box.outputs) > len(box.shown):
            rows.append(cell(font(f"gives {len(box.outputs):,} results, ending in")))
        for term in box.shown:
            if term.data.ndim:
                rows += [cell(font(f"gives {term.name}")), self._tensor(term)]
            else:
                rows += [cell(font(f"{term.name} = {TEXT.numbers(term.data)}"))]
                rows += self._gradient(term)
        return rows

    def _array(self, array: Array, ink: str = INK) -> str:
        if (grid := self.grid(array)) is not None:
            return _heat_map(grid, ink)
        return table([[cell(font(line, ink, _SMALL))] for line in statistics(array)])

    def arrow(self, arrow: Arrow) -> dict[str, str]:
        """The attributes of an arrow."""
        edges = [edge for edge in arrow.edges if edge.carries]
        if not edges:
            return {"color": "#999999"}
        edge, share = edges[0], None
        if any(other.source is not edge.source for other in edges):
            rows = [cell(font(f"{len(edges):,} edges", GREY))]
        elif arrow.target.title or len(edges) > 1:
            share = total_share(edges)
            shown = f"= {TEXT.numbers(share)}" if share.ndim == 0 else f"of shape {share.shape}"
            rows = [_gradient_cell(f"share {shown}", share)]
        elif edge.is_scalar:
            share = edge.share
            rows = [cell(font(line)) for line in self._lines(edge.slope())]
            rows += [_gradient_cell(line, share) for line in self._lines(edge.product())]
        else:
            share = edge.share
            added = len(edge.source.uses) > 1
            small = share.ndim == 0 or (added and share.ndim == 1 and share.size <= MAX_WRITTEN)
            rule = f"{edge.use}: " * bool(edge.use) + edge.summed_rule()
            lines = [*textwrap.wrap(rule, 36), f"= {TEXT.numbers(share)}" * small]
            rows = [_gradient_cell(line, share) for line in lines if line]
        look = {"zero": {"style": "dashed"}, "nan": {"color": _ALARMS["nan"][1], "penwidth": "2.5"}}
        look["inf"] = {"color": INK, "penwidth": "2.5"}
        return {"label": _beside(rows), **look.get("" if share is None else alarm(share), {})}

    def _lines(self, equation: str) -> list[str]:
        lines: list[str] = []
        for piece in re.split(" (?=[=×] )", equation):
            if lines and not (self.narrow and len(lines[-1] + piece) >= _NARROW):
                piece = f"{lines.pop()} {piece}"
            lines.append(piece)
        return lines


class Blanks(Labels):
    """Empty places for the backward pass. No colour, dash or width gives an answer away."""

    def _gradient(self, term: Term) -> list[str]:
        if term.gradient is None:
            return []
        return [cell(font("grad", BLUE)) if term.data.ndim else _to_fill(f"grad = {_GAP * 2}")]

    def _is_wide(self, array: Array) -> bool:
        return array.ndim > 2 or array.shape[-1] > 2

    def _elements(self, gradient: Array) -> str:
        grid = np.atleast_2d(gradient)
        if not grid.size or grid.ndim > 2 or max(grid.shape) > MAX_WRITTEN:
            return table([[_to_fill(f"shape {_GAP * 2}")]])
        empty = cell("", f'BORDER="1" COLOR="{GREY}" BGCOLOR="white" WIDTH="40" HEIGHT="24"')
        return table([[empty for _ in row] for row in grid])

    def arrow(self, arrow: Arrow) -> dict[str, str]:
        edges = [edge for edge in arrow.edges if edge.carries]
        if not edges or any(edge.source is not edges[0].source for edge in edges):
            return super().arrow(arrow)  # it shows no share
        lines = [f"share = {_GAP * 3}"]
        if edges[0].is_scalar and len(edges) == 1 and not arrow.target.title:
            lines = [f"{edges[0].partial()} = {_GAP}", f"{_GAP} × {_GAP} = {_GAP}"]
        return {"label": _beside([_to_fill(line) for line in lines])}


def _to_fill(text: str) -> str:
    """With room above the line for handwriting."""
    return cell(font(text, BLUE), 'HEIGHT="24" VALIGN="BOTTOM"')


def _beside(rows: list[str]) -> str:
    """An arrow's label, which keeps clear of the arrow."""
    margin = cell("", 'WIDTH="4"')
    return f"<{table([[margin, row, margin] for row in rows])}>"


def gradient_id(term: Term) -> str:
    """The id of its gradient in SVG."""
    return f"a_{term.id}g"


def _marked(term: Term) -> str:
    """Makes a gradient an element of its own in SVG, for the step-through page to reveal."""
    return f'ID="{term.id}g" TOOLTIP="gradient" TARGET="_self"'  # older Graphviz needs a target


def statistics(array: Array) -> list[str]:
    finite = array[np.isfinite(array)].astype(float)
    lines = []
    if finite.size:
        with np.errstate(all="ignore"):
            lines += [f"{TEXT.number(finite.min())} to {TEXT.number(finite.max())}"]
            lines += [f"mean {finite.mean():.3g}, std {finite.std():.3g}"]
    for name, test in [("NaN", np.isnan), ("inf", np.isinf)]:
        if n := np.count_nonzero(test(array)):
            lines.append(f"{n:,} {name}")
    return lines or ["empty"]


def _heat_map(grid: Array, ink: str) -> str:
    """Blue below 0 and orange above, with the numbers written in, or else a minus sign."""
    written = max(grid.shape) <= MAX_WRITTEN
    scale = np.abs(grid[np.isfinite(grid)].astype(float)).max(initial=0) or 1

    def number(x: float) -> str:
        if np.all(grid == grid.round()) or not (1e-3 <= scale < 1e3 and np.isfinite(x)):
            return TEXT.number(x)
        # Three digits of the largest, but always a point, or 0.4 would read as exactly 0.
        decimals = max(1, 2 - int(np.floor(np.log10(scale))))
        return f"{round(float(x), decimals) + 0.0:.{decimals}f}"

    def square(x: float) -> str:
        if np.isfinite(x):
            strength = abs(float(x)) / scale * (0.6 if written else 1)
            rgb = 255 + strength * ((_POSITIVE_RGB if x > 0 else _NEGATIVE_RGB) - 255)
            colour, paper = INK, "#" + bytes(rgb.round().astype(np.uint8)).hex()
        else:
            colour, paper = _ALARMS["nan" if np.isnan(x) else "inf"]
        if written:
            return cell(font(f" {number(x)} ", colour, _SMALL), f'BGCOLOR="{paper}" ALIGN="RIGHT"')
        return cell(_MINUS if x < 0 else "", f'BGCOLOR="{paper}" {_sized(9, 9)}')

    if written:
        return table([[square(x) for x in row] for row in grid], 'CELLPADDING="2"')
    size = _sized(9 * grid.shape[1], 9 * grid.shape[0])
    squares = table([[square(x) for x in row] for row in grid], f'CELLPADDING="0" {size}')
    lines = [line for line in statistics(grid) if not line.startswith("mean")]
    return table([[cell(squares)], *([cell(font(line, ink, _SMALL))] for line in lines)])
