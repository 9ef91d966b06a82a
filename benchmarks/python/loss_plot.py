"""Draws loss curves as SVG: on the left as they are, on the right against a reference."""

import math

Curves = dict[str, dict[int, float]]

WIDTH, HEIGHT, TOP = 300, 220, 30
COLOURS = {"bf16": "#0072b2", "fp16": "#009e73", "fp8": "#d55e00", "int8": "#cc79a7", "gloo": "#999999"}


def _stroke(variant: str) -> str:
    dashes = ' stroke-dasharray="4 3"' if variant.startswith(("option", "gloo")) else ""
    return f'fill="none" stroke="{COLOURS.get(variant.rpartition("-")[2], "black")}" stroke-width="1.3"{dashes}'


def _text(x: float, y: float, words: str, anchor: str = "middle") -> str:
    return f'<text x="{x:.0f}" y="{y:.0f}" text-anchor="{anchor}">{words}</text>'


def _panel(left: int, title: str, curves: Curves) -> list[str]:
    values = [value for curve in curves.values() for value in curve.values()]
    last = max(max(curve) for curve in curves.values())
    rough = (max(values) - min(values)) / 6 or 1
    tick = min(unit for digit in (1, 2, 5, 10) if (unit := digit * 10 ** math.floor(math.log10(rough))) >= rough)
    low, high = math.floor(min(values) / tick), math.floor(max(values) / tick) + 1

    def x(step: float) -> float:
        return left + WIDTH * step / last

    def y(value: float) -> float:
        return float(TOP + HEIGHT * (high - value / tick) / (high - low))

    shapes = [_text(x(last / 2), TOP - 12, title), _text(x(last / 2), TOP + HEIGHT + 34, "Step")]
    for value in (index * tick for index in range(low, high + 1)):
        shapes.append(f'<path d="M{left} {y(value):.1f}h{WIDTH}" stroke="#e4e4e4"/>')
        shapes.append(_text(left - 6, y(value) + 4, f"{value:g}", "end"))
    shapes += [_text(x(step), TOP + HEIGHT + 16, str(step)) for step in range(0, last + 1, max(1, last // 3))]
    for variant, curve in curves.items():
        points = " ".join(f"{x(step):.1f},{y(value):.1f}" for step, value in curve.items())
        shapes.append(f'<polyline points="{points}" {_stroke(variant)}/>')
    return shapes


def plot(curves: Curves, reference: str) -> str:
    relative = {
        variant: {step: 100 * (loss / curves[reference][step] - 1) for step, loss in curve.items()}
        for variant, curve in curves.items()
    }
    shapes = _panel(45, "Held-out loss, nats a byte", curves) + _panel(410, "Difference from uncompressed, %", relative)
    for row, variant in enumerate(curves):
        shapes += [
            f'<path d="M730 {TOP + 20 * row}h24" {_stroke(variant)}/>',
            _text(760, TOP + 20 * row + 4, variant, "start"),
        ]
    head = '<svg xmlns="http://www.w3.org/2000/svg" viewBox="0 0 850 295" font-family="sans-serif" font-size="12">'
    return "\n".join([head, '<rect width="850" height="295" fill="white"/>', *shapes, "</svg>\n"])
