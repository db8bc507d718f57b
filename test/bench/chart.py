"""Draws the headline figures as bars."""

from bench.report import SUBJECT, Results, number

DATA_SET = "small"
PANELS = {
    "load": "Load a day of invoices",
    "load with three flat tables": "Load, and fill three flat tables",
    "views, geometric mean": "Five queries on plain views, geometric mean",
}
LABELS = {"jsonlake": "jsonlake", "duckdb": "DuckDB", "stock": "PostgreSQL jsonb"}
WIDTH, LEFT, LONGEST_BAR, LINE = 640, 140, 410, 22


def has_all_figures(results: Results) -> bool:
    return all(results.get((DATA_SET, row), {}).keys() >= LABELS.keys() for row in PANELS)


def svg(results: Results) -> str:
    shapes = []
    top = 0
    for row, title in PANELS.items():
        figures = results[DATA_SET, row]
        longest = max(figure.value for figure in figures.values())
        top += LINE + 8
        shapes.append(f'<text x="12" y="{top}" font-weight="bold">{title}</text>')
        for system, label in LABELS.items():
            top += LINE
            figure = figures[system]
            length = round(LONGEST_BAR * figure.value / longest)
            colour = "#1f6feb" if system == SUBJECT else "#9aa4af"
            shapes += [
                f'<text x="{LEFT - 8}" y="{top}" text-anchor="end">{label}</text>',
                f'<rect x="{LEFT}" y="{top - 13}" width="{length}" height="16" fill="{colour}"/>',
                f'<text x="{LEFT + length + 6}" y="{top}">{number(figure.value)} {figure.unit}</text>',
            ]
    size = f'width="{WIDTH}" height="{top + LINE}"'
    start = f'<svg xmlns="http://www.w3.org/2000/svg" {size} font-family="sans-serif" font-size="13" fill="#1f2328">'
    return "\n".join([start, f'<rect {size} fill="white"/>', *shapes, "</svg>\n"])
