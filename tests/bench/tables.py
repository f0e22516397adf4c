"""Figures as text."""


def number(value):
    return f"{value:,.0f}" if value >= 100 else f"{value:.3g}"


def print_table(heading, rows):
    """In Markdown, padded so that it reads well in a terminal too."""
    widths = [max(len(row[column]) for row in [heading, *rows]) for column in range(len(heading))]
    print()
    for row in [heading, ["-" * width for width in widths], *rows]:
        print("| " + " | ".join(map(str.ljust, row, widths)) + " |", flush=True)


def verdict(value, bound, more_is_better=False):
    if bound is None:
        return ""
    met = value >= bound if more_is_better else value <= bound
    return f"{'>=' if more_is_better else '<='} {bound} {'met' if met else 'MISSED'}"
