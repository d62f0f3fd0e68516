"""Plotly figures. Importing Plotly is slow, so a command that prints only text must not import this."""

import html
import textwrap
from collections import Counter
from collections.abc import Sequence
from itertools import cycle, product
from typing import Any

import plotly.graph_objects as go

from bakeoff.evals.analysis.decision import Decision
from bakeoff.evals.analysis.results import Results
from bakeoff.evals.analysis.stats import Interval
from bakeoff.evals.records.cell import CellKey
from bakeoff.evals.reporting.grids import SCALE, Heatmap, StepTimes, ink
from bakeoff.evals.reporting.names import names_in
from bakeoff.evals.reporting.wording import duration

# Okabe and Ito's colours, which stay apart under the common colour blindnesses.
BLUE = "#0072B2"
ORANGE = "#E69F00"
GREY = "#888888"
_LINE_COLOURS = (BLUE, ORANGE, "#009E73", "#CC79A7", "#56B4E9", "#D55E00")
_DASHES = ("solid", "dash", "dot", "dashdot")
PASS_K = "pass^k is the chance that k tries at a question all score 1. The flatter the line, the steadier the agent."
MAX_CONFUSED = 25
MARGIN = {"l": 0, "r": 10, "t": 10, "b": 10}
LEGEND = {"orientation": "h", "y": 1, "yanchor": "bottom", "x": 0}


def plain(text: str, width: int = 0) -> str:
    """Escape a label and wrap it to `width`. Plotly reads labels as HTML, links included."""
    lines = textwrap.wrap(text, width, max_lines=4, placeholder="…") if width else [text]
    return "<br>".join(html.escape(line, quote=False) for line in lines)


def axis(labels: Sequence[str], **more: Any) -> dict[str, Any]:
    """An axis labelled by position. As categories, equal labels would merge and "100" would become a number."""
    ticks = {"tickvals": list(range(len(labels))), "ticktext": list(labels)}
    return {**ticks, "showgrid": False, "zeroline": False, "fixedrange": True, "automargin": True, **more}


def error_bars(intervals: Sequence[Interval], **more: Any) -> dict[str, Any]:
    above = [each.high - each.mean for each in intervals]
    below = [each.mean - each.low for each in intervals]
    return {"array": above, "arrayminus": below, "thickness": 1, "width": 0, **more}


def score_heatmap(heatmap: Heatmap) -> go.Figure:
    names = heatmap.names
    tiles = [tile for row in heatmap.rows.values() for tile in row]
    texts = [
        ("" if tile.value is None else f"<b>{tile.value:.2f}</b>")
        + "".join(_small(plain(note)) for note in (*tile.notes, tile.dropped) if note)
        for tile in tiles
    ]
    rows = [plain(names.models[model], 16) for model in heatmap.rows]
    labels = [names.architectures[label] for label in heatmap.columns]
    columns = [plain(label.replace("@", " @").replace(",", ", "), 16) for label in labels]
    values = [tile.value for tile in tiles]
    hovers = [plain(tile.hint) for tile in tiles]
    return _heatmap(rows, columns, values, texts, hovers, row_height=88 if len(rows) < 4 else 66, font=20)


def confusion_matrix(results: Results, cell: CellKey) -> go.Figure | None:
    """Draw what was expected, down, against what was chosen, across, coloured by share of the row."""
    trials = results.trials.iloc[results.rows(cell)]
    counts = Counter(pair for pair in zip(trials["expected"], trials["chosen"], strict=True) if pair[0])
    if not counts:
        return None
    totals = Counter(expected for expected, _ in counts.elements())
    # The most confused are kept when there are too many to draw.
    rows = sorted(sorted(totals, key=lambda name: counts[name, name] / totals[name])[:MAX_CONFUSED])
    columns = rows + sorted({chosen for expected, chosen in counts if expected in rows} - set(rows))
    pairs = [(expected, chosen) for expected in rows for chosen in columns]
    return _heatmap(
        [plain(name[:32]) for name in rows],
        [plain(name[:24]) for name in columns],
        [counts[pair] / totals[pair[0]] if counts[pair] else None for pair in pairs],
        [str(counts[pair] or "") for pair in pairs],
        [plain(f"Expected {pair[0]}, chose {pair[1]}: {counts[pair]}") for pair in pairs],
        row_height=26,
        font=12,
    )


def step_times(times: StepTimes) -> go.Figure:
    labels = list[str]()
    rows = []
    spreads = []
    headings = []
    at_the_left = {"x": 0, "xref": "paper", "xanchor": "left", "showarrow": False}
    for name, steps in times.cells.items():
        headings.append({"text": f"<b>{plain(name)}</b>", "y": len(labels), **at_the_left})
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
    layout = {
        "barmode": "overlay",
        "yaxis": axis(labels, range=[len(labels) - 0.5, -0.5], dtick=1),
        "xaxis": {"range": [0, times.longest_s * 1.7], "ticksuffix": " s", "fixedrange": True},
        "annotations": headings,
        "height": 70 + 21 * len(labels),
        "margin": MARGIN,
        "legend": LEGEND | {"traceorder": "reversed"},
    }
    return go.Figure(bars, layout)


def frontier(decision: Decision, against: str) -> go.Figure | None:
    """Plot quality against "cost" or "latency". None if that is known for no cell."""
    points = []
    names = names_in(decision.results)
    for cell, interval in decision.intervals.items():
        price = decision.cells[cell].cost_usd if against == "cost" else decision.cells[cell].median_s
        if price is not None:
            points.append((price, interval, plain(names(cell))))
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
        ([p for p in points if p not in best], "behind the frontier", GREY),
        (best, "frontier", ORANGE),
    ):
        # In a crowd, the other cells step back so that the frontier's names can be read.
        faint = group is not best and len(points) > 6
        traces.append(
            go.Scatter(
                x=[p[0] for p in group],
                y=[p[1].mean for p in group],
                error_y=error_bars([p[1] for p in group], color=colour, visible=not faint),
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
        "yaxis": {"title": f"{plain(decision.score)} score", "range": [-0.06, 1.08]},
        "height": 380,
        "margin": MARGIN,
        "legend": LEGEND,
    }
    return go.Figure(traces, layout)


def pass_curve(decision: Decision) -> go.Figure | None:
    """pass^k against k, with a line for each cell. None if no question was asked twice."""
    results = decision.results
    curves = {cell: results.pass_k(decision.stored_score, cell) for cell in decision.intervals}
    if (most := max(map(len, curves.values()), default=0)) < 2:
        return None
    names = names_in(results)
    lines = [
        go.Scatter(
            x=list(curve),
            y=list(curve.values()),
            name=plain(names(cell)),
            mode="lines+markers",
            line={"color": colour, "dash": dash},
            hovertemplate="pass^%{x} = %{y:.2f}",
        )
        for (cell, curve), (dash, colour) in zip(curves.items(), cycle(product(_DASHES, _LINE_COLOURS)))
    ]
    layout = {
        "xaxis": {"title": "k", "dtick": 1 + most // 20, "fixedrange": True},
        "yaxis": {
            "title": f"pass^k on {plain(decision.stored_score)}",
            "range": [-0.03, 1.03],
            "fixedrange": True,
        },
        "height": 380,
        "margin": MARGIN,
        "showlegend": True,
    }
    return go.Figure(lines, layout)


def _small(text: str) -> str:
    return f'<br><span style="font-size:12px">{text}</span>'


def _heatmap(
    rows: list[str],
    columns: list[str],
    values: list[float | None],
    texts: list[str],
    hovers: list[str],
    row_height: int,
    font: int,
) -> go.Figure:
    width = len(columns)
    grid = [values[start : start + width] for start in range(0, len(values), width)]
    common = {"xgap": 3, "ygap": 3, "hoverinfo": "skip"}
    # A missing cell is a faint blank, which no score's colour resembles.
    blank = go.Heatmap(
        z=[[0] * width] * len(rows),
        colorscale=[[end, "rgba(136,136,136,0.12)"] for end in (0, 1)],
        showscale=False,
        **common,
    )
    colourbar = {
        "thickness": 10,
        "tickvals": [0, 0.5, 1],
        "len": min(len(rows) * row_height, 240),
        "lenmode": "pixels",
        "y": 1,
        "yanchor": "top",
        "ypad": 4,
    }
    scale = [[at, f"rgb{colour}"] for at, colour in SCALE.items()]
    colours = go.Heatmap(
        z=grid, name="scores", zmin=0, zmax=1, colorscale=scale, colorbar=colourbar, **common
    )
    inks = ["#888888" if value is None else ink(value) for value in values]
    # A heatmap's own text has one colour, but that of a transparent scatter over it can differ by cell.
    labels = go.Scatter(
        x=[place % width for place in range(len(values))],
        y=[place // width for place in range(len(values))],
        mode="markers+text",
        text=texts,
        textfont={"color": inks, "size": font},
        marker={"symbol": "square", "size": row_height - 6, "color": "rgba(0,0,0,0)"},
        hovertext=hovers,
        hoverinfo="text",
    )
    large = font > 12
    heading = 60 if width <= 4 or large else 190
    ticks = {"size": 14 if large and width <= 3 else 12}
    layout = {
        "xaxis": axis(columns, side="top", tickfont=ticks, range=[-0.5, width - 0.5]),
        "yaxis": axis(rows, tickfont=ticks, range=[len(rows) - 0.5, -0.5]),
        "height": len(rows) * row_height + heading,
        "margin": {"l": 0, "r": 0, "t": 10, "b": 4},
        "plot_bgcolor": "rgba(0,0,0,0)",
        "hoverdistance": 100,
        "showlegend": False,
    }
    return go.Figure([blank, colours, labels], layout)
