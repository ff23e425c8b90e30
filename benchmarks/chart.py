"""Draws ratios as bars on a logarithmic axis."""

import html
import math

ROW, LABELS, PLOT, MARGIN = 22, 210, 400, 30
TICKS = [0.5, 1, 2, 4, 8, 16, 32, 64]


def svg(ratios: dict[str, float]) -> str:
    def x(ratio: float) -> float:
        return LABELS + PLOT * math.log(ratio / TICKS[0], TICKS[-1] / TICKS[0])

    bottom = MARGIN + ROW * len(ratios)
    parts = [
        f'<svg xmlns="http://www.w3.org/2000/svg" width="{LABELS + PLOT + 2 * MARGIN}"'
        f' height="{bottom + MARGIN}" font-family="sans-serif" font-size="12">',
        '<rect width="100%" height="100%" fill="white"/>',
        f'<text x="{LABELS}" y="18" font-weight="bold">Times better than stock TensorFlow</text>',
    ]
    for tick in TICKS:
        color = "#444" if tick == 1 else "#ddd"
        parts += [
            f'<path d="M{x(tick):.0f} {MARGIN}V{bottom}" stroke="{color}"/>',
            f'<text x="{x(tick):.0f}" y="{bottom + 16}" text-anchor="middle">{tick:g}</text>',
        ]
    for row, (name, ratio) in enumerate(ratios.items()):
        top = MARGIN + ROW * row
        left, right = sorted([x(1), x(ratio)])
        color = "#2a6fb0" if ratio >= 1 else "#c0563a"
        parts += [
            f'<text x="{LABELS - 8}" y="{top + 15}" text-anchor="end">{html.escape(name)}</text>',
            f'<rect x="{left:.0f}" y="{top + 4}" width="{right - left:.0f}" height="14"',
            f' fill="{color}"/>',
            f'<text x="{right + 5:.0f}" y="{top + 15}">{ratio:.1f}</text>',
        ]
    return "\n".join([*parts, "</svg>\n"])
