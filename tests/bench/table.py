"""Results, and the Markdown table of them."""

from dataclasses import dataclass, field

US = "hubwright"
BARE = "bare requests"
COLUMNS = [US, "kubectl", "Helm", "kapp", "clusteradm", "skopeo", "crane", BARE]


@dataclass
class Row:
    title: str
    cells: dict[str, str] = field(default_factory=dict)
    ratio: str = ""
    target: str = ""
    met: bool | None = None


def figure(value: float, unit: str) -> str:
    return f"{value:,.{2 if unit == 's' else 1 if unit in ('MiB', 'MB', 'ms', '%') else 0}f} {unit}".strip()


def compared(
    title: str, unit: str, values: dict[str, float], *, ratio: float | None = None, limit: float | None = None
) -> Row:
    """Ours beside the best peer's. The target is a `ratio` to that, or a `limit` of its own."""
    row = Row(title, {tool: figure(value, unit) for tool, value in values.items()})
    best = min((value for tool, value in values.items() if tool not in (US, BARE)), default=0)
    if best > 0:
        row.ratio = f"{values[US] / best:.2f}"
    if ratio is not None:
        row.target, row.met = f"ratio ≤ {ratio:g}", values[US] <= ratio * best
    if limit is not None:
        row.target, row.met = f"≤ {limit:g} {unit}".strip(), values[US] <= limit
    return row


def growth(title: str, unit: str, before: float, after: float, ratio: float | None = None) -> Row:
    """Ours beside ours, at two sizes."""
    row = Row(title, {US: f"{figure(before, unit)} → {figure(after, unit)}"}, f"{after / before:.2f}")
    if ratio is not None:
        row.target, row.met = f"ratio ≤ {ratio:g}", after <= ratio * before
    return row


def render(rows: list[Row]) -> str:
    tools = [tool for tool in COLUMNS if any(tool in row.cells for row in rows)]
    verdict = {True: "yes", False: "**no**", None: ""}
    lines = [["Measurement", *tools, "Ratio", "Target", "Met"], ["---"] * (len(tools) + 4)]
    for row in rows:
        lines.append([row.title, *(row.cells.get(tool, "") for tool in tools), row.ratio, row.target, verdict[row.met]])
    return "\n".join(f"| {' | '.join(line)} |" for line in lines)
