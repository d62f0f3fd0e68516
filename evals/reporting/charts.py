"""Figures of time and cost."""

import plotly.graph_objects as go

from bakeoff.evals.analysis.results import Results
from bakeoff.evals.reporting.heatmaps import axis, cell_labels, plain
from bakeoff.evals.reporting.wording import duration

# Okabe and Ito's colours, which stay apart under the common colour blindnesses.
BLUE = "#0072B2"
ORANGE = "#E69F00"
GREY = "#888888"
_MARGIN = {"l": 0, "r": 10, "t": 10, "b": 10}
_LEGEND = {"orientation": "h", "y": 1, "yanchor": "bottom", "x": 0}


def step_times(results: Results) -> go.Figure:
    labels = list[str]()
    rows = []
    spreads = []
    names = cell_labels(results)
    headings = []
    for cell, steps in results.step_times.items():
        if steps:
            headings.append(
                {
                    "text": f"<b>{names[cell]}</b>",
                    "y": len(labels),
                    "x": 0,
                    "xref": "paper",
                    "xanchor": "left",
                    "showarrow": False,
                }
            )
            labels.append("")
        for step, spread in steps.items():
            rows.append(len(labels))
            labels.append(plain(step[:30]))
            spreads.append(spread)
    texts = [f" {duration(each.median)} / {duration(each.p95)}" for each in spreads]
    common = {"y": rows, "orientation": "h", "hovertext": texts, "hoverinfo": "text"}
    bars = [
        go.Bar(
            x=[each.p95 for each in spreads],
            name="p95",
            marker_color="rgba(86,180,233,0.45)",
            text=texts,
            textposition="outside",
            constraintext="none",
            textfont={"size": 12},
            **common,
        ),
        go.Bar(x=[each.median for each in spreads], name="median", marker_color=BLUE, **common),
    ]
    longest = max((each.p95 for each in spreads), default=1)
    layout = {
        "barmode": "overlay",
        "yaxis": axis(labels, range=[len(labels) - 0.5, -0.5], dtick=1),
        "xaxis": {"range": [0, longest * 1.7], "ticksuffix": " s", "fixedrange": True},
        "annotations": headings,
        "height": 70 + 21 * len(labels),
        "margin": _MARGIN,
        "legend": _LEGEND | {"traceorder": "reversed"},
    }
    return go.Figure(bars, layout)


def frontier(results: Results, score: str, against: str) -> go.Figure | None:
    """Quality against "cost" or "latency". None if that is known for no cell."""
    points = []
    names = cell_labels(results)
    for summary in results.cells:
        price = summary.per_trial["cost_usd"] if against == "cost" else summary.median_s
        if price is not None and score in summary.scores:
            points.append((price, summary.scores[score], names[summary.cell]))
    if not points:
        return None
    points.sort(key=lambda point: (point[0], -point[1].mean))
    best = [
        point
        for place, point in enumerate(points)
        if all(point[1].mean > other[1].mean for other in points[:place])
    ]
    traces = []
    for group, name, colour in (
        ([p for p in points if p not in best], "bettered", GREY),
        (best, "frontier", ORANGE),
    ):
        spread = {
            "array": [p[1].high - p[1].mean for p in group],
            "arrayminus": [p[1].mean - p[1].low for p in group],
        }
        # In a crowd, the other cells step back so that the frontier's names can be read.
        faint = group is not best and len(points) > 6
        traces.append(
            go.Scatter(
                x=[p[0] for p in group],
                y=[p[1].mean for p in group],
                error_y={**spread, "thickness": 1, "width": 0, "color": colour, "visible": not faint},
                mode="markers+text+lines" if group is best else "markers" if faint else "markers+text",
                opacity=0.4 if faint else 1,
                text=[p[2] for p in group],
                textposition="top right" if group is best else "bottom right",
                line={"shape": "hv", "color": colour, "dash": "dot"},
                marker={"size": 7 if faint else 12, "color": colour},
                name=name,
                cliponaxis=False,
            )
        )
    title = "US dollars a trial" if against == "cost" else "median seconds a trial"
    layout = {
        "xaxis": {"title": title, "range": [0, (points[-1][0] or 1) * 1.35], "exponentformat": "none"},
        "yaxis": {"title": f"{plain(score)} score", "range": [-0.06, 1.08]},
        "height": 380,
        "margin": _MARGIN,
        "legend": _LEGEND,
    }
    return go.Figure(traces, layout)
