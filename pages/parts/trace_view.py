"""One trial's waterfall, and each span's input and output."""

import streamlit as st

from bakeoff.evals.records.plurals import counted
from bakeoff.evals.records.trial import Trial
from bakeoff.evals.reporting import charts
from bakeoff.evals.reporting.wording import dollars, duration
from bakeoff.pages.parts import live
from bakeoff.pages.parts.text import say


def show_trace(trial: Trial, key: str) -> None:
    if not trial.spans:
        say("This trial has no trace.", "small")
        return
    usage = trial.usage
    tokens = (
        "tokens unknown"
        if usage.input_tokens is None
        else f"{usage.input_tokens:,} → {usage.output_tokens:,} tokens"
    )
    calls = counted(trial.model_calls or 0, "model call")
    say(f"{duration(trial.latency_s)} · {calls} · {tokens} · cost {dollars(trial.cost_usd)}")
    live.chart(charts.waterfall(trial.spans), f"waterfall-{key}")
    say(
        f"Left out: {duration(trial.wait_s)} of queueing, retries and loading, "
        f"and {duration(trial.scoring_s)} of scoring.",
        "small",
    )
    first = next((place for place, span in enumerate(trial.spans) if span.error or span.kind == "model"), 0)
    span = st.selectbox("Span", trial.spans, first, charts.span_title, key=f"span-{key}")
    if span.error:
        say(span.error, "error")
    for column, (title, text) in zip(
        st.columns(2), (("Input", span.input), ("Output", span.output)), strict=True
    ):
        column.caption(title)
        column.code(text, language=None, wrap_lines=True, height=320 if len(text) > 700 else "content")
