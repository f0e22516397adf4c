"""Draws a comparison as SVG: a panel of bars for each job, on linear scales that start at zero."""

from html import escape

from tests.bench.compare.plan import JOBS
from tests.bench.tables import number

PANEL, LABELS, BARS, ROW, HEADING, MARGIN = 450, 170, 190, 20, 46, 18
# An image cannot know its page's colours, so it brings a background of its own.
STYLE = """
text { font: 12px system-ui, sans-serif; fill: #1f2328 } .title { font-weight: 600; font-size: 13px }
.note { fill: #59636e; font-size: 11px } .page { fill: #fff; stroke: #d1d9e0 }
.ours { fill: #0969da } .peer { fill: #8c959f }
@media (prefers-color-scheme: dark) {
  text { fill: #e6edf3 } .note { fill: #9198a1 } .page { fill: #0d1117; stroke: #3d444d }
  .ours { fill: #4493f8 } .peer { fill: #6e7681 }
}
"""
SHOWN = ["noop", "herd", "spawn", "latency", "functions", "loop", "pipeline", "fanout", "fleet", "idle"]
LEFT_OUT = ("0.1.0", "zones", "the machine")


def _bars(job, found):
    """Label, value and whether it is ours, best first."""
    bars = []
    for entrant, figures in found.items():
        if not any(word in entrant for word in LEFT_OUT):
            smaller = job.figure == "seconds" and figures["n"] < max(one["n"] for one in found.values())
            label = f"{entrant} (only {figures['n']:.0f})" if smaller else entrant
            bars.append((label, figures[job.figure], entrant.startswith("oncue")))
    return sorted(bars, key=lambda bar: bar[1], reverse=job.more_is_better)


def _panel(job, bars, x, y):
    yield f'<g transform="translate({x} {y})"><text class="title" y="12">{escape(job.title)}</text>'
    yield f'<text class="note" y="28">{"Longer" if job.more_is_better else "Shorter"} is better</text>'
    longest = max(value for _, value, _ in bars)
    for row, (label, value, ours) in enumerate(bars):
        top, width = HEADING - 8 + row * ROW, max(1, round(BARS * value / longest))
        yield f'<text x="{LABELS - 8}" y="{top + 11}" text-anchor="end">{escape(label)}</text>'
        yield f'<rect class="{"ours" if ours else "peer"}" x="{LABELS}" y="{top}" width="{width}" height="14" rx="2"/>'
        yield f'<text x="{LABELS + width + 6}" y="{top + 11}">{number(value)} {job.unit}</text>'
    yield "</g>"


def draw(medians):
    panels = [(JOBS[name], _bars(JOBS[name], medians[name])) for name in SHOWN if medians[name]]
    parts, y = [], MARGIN
    for first in range(0, len(panels), 2):
        pair = panels[first : first + 2]
        for column, (job, bars) in enumerate(pair):
            parts += _panel(job, bars, MARGIN + column * PANEL, y)
        y += HEADING + ROW * max(len(bars) for _, bars in pair) + 8
    width = 2 * PANEL + MARGIN
    return "\n".join(
        [
            f'<svg xmlns="http://www.w3.org/2000/svg" width="{width}" viewBox="0 0 {width} {y}" role="img">',
            f"<title>oncue beside other schedulers and queues</title><style>{STYLE}</style>",
            f'<rect class="page" x=".5" y=".5" width="{width - 1}" height="{y - 1}" rx="6"/>',
            *parts,
            "</svg>\n",
        ]
    )
