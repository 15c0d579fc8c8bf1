"""Chart verdicts and spend by day, from the daily totals in the project's state."""

import math
from collections import Counter
from collections.abc import Mapping
from dataclasses import dataclass, field
from datetime import date, timedelta
from typing import NamedTuple, get_args

from starlette.responses import Response

from sowloop.core.records.ruling import Verdict
from sowloop.core.usage import NANO, Usage
from sowloop.store.clock import now
from sowloop.web.page import Page

SPANS = (14, 30, 90)  # days
MAX_COLUMNS = 31  # more would be too thin for a phone, so a longer span goes by the week


@dataclass
class Totals:
    """One day's or one week's totals, over all SOWs."""

    verdicts: Counter[str] = field(default_factory=Counter)
    usage: Usage = field(default_factory=Usage)


class Bar(NamedTuple):
    """One segment of a stacked column."""

    day: int
    series: str
    value: float
    bottom: float  # as a share of the chart's height
    height: float


class Chart(NamedTuple):
    """A stacked bar chart, ready to draw."""

    bars: list[Bar]
    ticks: list[float]  # evenly spaced, from nothing to the top


def charts_page(page: Page) -> Response:
    """Show the charts for the last `days`."""
    span = max(2, min(page.number("days", SPANS[0]), 366))
    today, step = now().astimezone(page.zone).date(), 1 if span <= MAX_COLUMNS else 7
    first = today - timedelta(days=span - 1)
    columns = {max(today - timedelta(days=ago + step - 1), first): Totals() for ago in reversed(range(0, span, step))}
    periods = list(columns.values())
    with page.context.index as index:
        for key in index.state.tallies:
            ago = (today - date.fromisoformat(key.partition("/")[0])).days
            if 0 <= ago < span:
                tally, period = index.state.tallies[key], periods[-1 - ago // step]
                period.verdicts.update(tally.verdicts)
                period.usage += tally.usage
    verdicts: list[Mapping[str, float]] = [{name: day.verdicts[name] for name in get_args(Verdict)} for day in periods]
    return page.render(
        "charts.html",
        columns=columns,
        span=span,
        unit="day" if step == 1 else "week",
        spans=SPANS,
        verdicts=stacked(verdicts, least_step=1),
        spend=stacked([{"spend": day.usage.nano_usd / NANO} for day in periods], least_step=0.001),
        totals=sum((day.verdicts for day in periods), Counter[str]()),
        spent=sum((day.usage for day in periods), Usage()),
    )


def stacked(columns: list[Mapping[str, float]], least_step: float) -> Chart:
    """Stack each column's values, on an axis of four round steps."""
    rough = max(max(sum(column.values()) for column in columns) / 4, least_step)
    unit = 10.0 ** math.floor(math.log10(rough))
    step = next(unit * factor for factor in (1, 2, 5, 10) if unit * factor >= rough)
    bars = []
    for day, column in enumerate(columns):
        bottom = 0.0
        for series, value in column.items():
            if value:
                bars.append(Bar(day, series, value, bottom, value / (4 * step)))
                bottom += bars[-1].height
    return Chart(bars, [step * number for number in range(5)])
