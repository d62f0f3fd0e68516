"""Score heatmaps, all on one colour-blind-safe scale from 0 to 1."""

import html
import textwrap
from collections import Counter
from collections.abc import Sequence
from typing import Any

import plotly.graph_objects as go

from bakeoff.evals.analysis.results import Results
from bakeoff.evals.records.cell import CellKey
from bakeoff.evals.records.plurals import counted
from bakeoff.evals.reporting.names import names_in
from bakeoff.evals.reporting.racing import drop_note, drop_reason
from bakeoff.evals.reporting.wording import with_interval

# It darkens steadily, so it can be read in grey, and has no grey in it to look like a missing cell.
SCALE = [[0, "rgb(247,232,190)"], [0.5, "rgb(134,200,192)"], [1, "rgb(23,92,150)"]]
# From here the scale is dark enough for white text.
DARK_FROM = 0.78
MAX_CONFUSED = 25


def plain(text: str, width: int = 0) -> str:
    """Plotly reads labels as HTML, links included."""
    lines = textwrap.wrap(text, width, max_lines=4, placeholder="…") if width else [text]
    return "<br>".join(html.escape(line, quote=False) for line in lines)


def ink(value: float) -> str:
    return "#ffffff" if value >= DARK_FROM else "#111111"


def cell_labels(results: Results) -> dict[CellKey, str]:
    names = names_in(results)
    return {each.cell: plain(names(each.cell)) for each in results.cells}


def axis(labels: Sequence[str], **more: Any) -> dict[str, Any]:
    """By position: as categories, equal labels would merge and labels like "100" would become numbers."""
    ticks = {"tickvals": list(range(len(labels))), "ticktext": list(labels)}
    return {**ticks, "showgrid": False, "zeroline": False, "fixedrange": True, "automargin": True, **more}


def score_heatmap(results: Results, score: str) -> go.Figure:
    summaries = {summary.cell: summary for summary in results.cells}
    names = names_in(results)
    values = []
    texts = []
    hovers = []
    for cell in ((model, architecture) for model in results.models for architecture in results.architectures):
        found = summaries[cell].scores.get(score) if cell in summaries else None
        missing = results.missing(score, cell)
        if found:
            text = f"<b>{found.mean:.2f}</b>" + _small(f"{found.low:.2f}–{found.high:.2f}")
        else:
            text = _small("no score" if results.rows(cell) else "not run")
        values.append(found.mean if found else None)
        notes = [f"{missing} missing" if missing else "", drop_note(results, cell)]
        texts.append(text + (_small(", ".join(filter(None, notes))) if any(notes) else ""))
        questions = counted(len(results.by_case(score).get(cell, ())), "question")
        lines = [names(cell), f"{with_interval(found)} over {questions}", drop_reason(results, cell, names)]
        hovers.append("<br>".join(plain(line) for line in lines if line))
    rows = [plain(names.models[model], 16) for model in results.models]
    labels = [names.architectures[label] for label in results.architectures]
    columns = [plain(label.replace("@", " @").replace(",", ", "), 16) for label in labels]
    return _heatmap(rows, columns, values, texts, hovers, row_height=88 if len(rows) < 4 else 66, font=20)


def confusion_matrix(results: Results, cell: CellKey) -> go.Figure | None:
    """Rows are what was expected and columns what was chosen, coloured by share of the row."""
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
    colours = go.Heatmap(
        z=grid, name="scores", zmin=0, zmax=1, colorscale=SCALE, colorbar=colourbar, **common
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
