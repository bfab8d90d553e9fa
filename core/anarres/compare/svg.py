"""The few SVG shapes that the charts are made of. ElementTree escapes whatever users wrote."""

from xml.etree.ElementTree import Element, SubElement, tostring

from anarres.common.terminal import inert
from anarres.common.wording import number
from anarres.compare.axis import Axis

CHARACTER = 7  # about the width of one, in pixels
INK, FAINT, GRID = "#1c2430", "#5b6675", "#e3e7ec"
# Okabe and Ito's colours, which colour-blind readers can tell apart. A label always goes with them.
_COLORS = ("#0072b2", "#d55e00", "#009e73", "#cc79a7", "#e69f00", "#56b4e9", "#555555")
_NOT_XML = dict.fromkeys((0xFFFE, 0xFFFF), "\N{REPLACEMENT CHARACTER}")


def color(index: int) -> str:
    return _COLORS[index % len(_COLORS)]


def shortened(name: str, length: int) -> str:
    """Cut in the middle, since ids of one family differ at their ends."""
    return name if len(name) <= length else f"{name[: length // 2 - 1]}…{name[-(length // 2) :]}"


class Drawing:
    def __init__(self, width: int, height: int, description: str) -> None:
        self.width, self.height = width, height
        self.root = Element("svg", xmlns="http://www.w3.org/2000/svg", viewBox=f"0 0 {width} {height}")
        self.root.attrib |= {"width": str(width), "height": str(height), "role": "img"}
        self.root.attrib |= {"font-family": "system-ui, sans-serif", "font-size": "12"}
        self.root.set("aria-label", _plain(description))
        self.add("rect", width=width, height=height, fill="#fff")

    def add(self, tag: str, tip: str = "", **attributes: str | float) -> Element:
        spelled = {
            key.replace("_", "-"): value if isinstance(value, str) else f"{round(value, 2):g}"
            for key, value in attributes.items()
        }
        element = SubElement(self.root, tag, spelled)
        if tip:
            SubElement(element, "title").text = _plain(tip)
        return element

    def text(
        self, x: float, y: float, text: str, anchor: str = "start", fill: str = INK, **more: str
    ) -> None:
        self.add("text", x=x, y=y, text_anchor=anchor, fill=fill, **more).text = _plain(text)

    def line(self, x1: float, y1: float, x2: float, y2: float, stroke: str, width: float = 1) -> None:
        self.add("line", x1=x1, y1=y1, x2=x2, y2=y2, stroke=stroke, stroke_width=width)

    def dot(self, x: float, y: float, radius: float, fill: str, tip: str = "") -> None:
        self.add("circle", tip, cx=x, cy=y, r=radius, fill=fill)

    def title(self, title: str, caption: str) -> None:
        self.text(12, 20, shortened(title, self.width // 9), font_weight="600", font_size="14")
        self.text(12, 37, shortened(caption, self.width // CHARACTER), fill=FAINT)

    def x_axis(self, axis: Axis, left: float, right: float, top: float, bottom: float) -> None:
        ticks = axis.ticks()
        crowded = sum(len(number(tick)) + 2 for tick in ticks) * CHARACTER > right - left
        for index, tick in enumerate(ticks):
            x = axis.place(tick, left, right)
            self.line(x, top, x, bottom, GRID)
            if not (crowded and index % 2):
                self.text(x, bottom + 15, number(tick), "middle", FAINT)

    def y_axis(self, axis: Axis, left: float, right: float, top: float, bottom: float) -> None:
        for tick in axis.ticks():
            y = axis.place(tick, bottom, top)
            self.line(left, y, right, y, GRID)
            self.text(left - 8, y + 4, number(tick), "end", FAINT)

    def place(self, other: "Drawing", x: int, y: int) -> None:
        self.add("g", transform=f"translate({x} {y})").append(other.root)

    def markup(self) -> str:
        return tostring(self.root, encoding="unicode")


def _plain(text: str) -> str:
    return inert(text).translate(_NOT_XML)
