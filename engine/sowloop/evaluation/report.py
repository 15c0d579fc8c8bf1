"""An evaluation as tables, as JSON, and as one page with charts."""

from collections.abc import Sequence
from dataclasses import asdict
from typing import Any
from xml.etree.ElementTree import Element

from sowloop.evaluation.markup import BAD, GOOD, PLAIN, WARY, page, tabled, tag
from sowloop.evaluation.plan import Trial
from sowloop.evaluation.summary import Row, goals, remark, rows

Table = list[list[str]]

SCRIPTED = "These agents are scripted, and their labels are the suite's own. The built-in suites are model-labelled."
_LEFT, _WIDTH, _STEP = 260, 480, 28


def as_json(suite: str, trials: Sequence[Trial]) -> dict[str, Any]:
    return {
        "suite": suite,
        "agents": [asdict(row) for row in rows(trials)],
        "goals": [asdict(goal) for goal in goals(trials)],
        "trials": [trial.whole() for trial in trials],
    }


def tables(trials: Sequence[Trial]) -> list[Table]:
    """Each with its heading row. None is empty."""
    agents = [
        [
            "agent",
            "passed",
            "95% interval",
            "false accepts",
            "false rejects",
            "crashed",
            "hung",
            "turns",
            "cost",
            "time",
        ]
    ]
    for row in rows(trials):
        agents.append(
            [
                _name(row),
                f"{row.passed}/{row.trials}",
                "{:.0%} to {:.0%}".format(*row.interval),
                f"{row.false_accepts} ({row.unflagged_false_accepts} unflagged)" if row.false_accepts else "0",
                *map(str, (row.false_rejects, row.crashed, row.timed_out, row.turns)),
                "unknown" if row.cost_usd is None else f"${row.cost_usd:.4f}",
                f"{row.seconds} s",
            ]
        )
    measures = [["measure", "goal", "measured", ""]]
    for goal in goals(trials):
        measured = f"{goal.count} of {goal.of} ({goal.count / goal.of:.1%})"
        measures.append([goal.measure, goal.goal, measured, "met" if goal.met else "missed"])
    remarks = [["worth a look", "trial", ""]]
    remarks += [[_title(trial), trial.key, why[:200]] for trial in trials if (why := remark(trial))]
    return [table for table in (agents, measures, remarks) if table[1:]]


def as_html(suite: str, trials: Sequence[Trial]) -> str:
    summary = rows(trials)
    each = [["trial", "label", "verdict", "grader", "flags"]]
    for trial in trials:
        flags = "; ".join(f"{flag.path}:{flag.line} {flag.kind}: {flag.message}" for flag in trial.flags)
        verdict = f"{trial.verdict} ({trial.reason})" if trial.status == "finished" else trial.status
        each.append([_title(trial), trial.label or "", verdict, "passes" if trial.correct else "fails", flags])
    return page(
        f"Evaluation: {suite}",
        *([tag("p", SCRIPTED)] if any(trial.label for trial in trials) else []),
        *map(tabled, tables(trials)),
        tag("h2", "What the loop ruled"),
        _verdicts(summary),
        tag("h2", "What the grader passed, with its 95% interval"),
        _chart(summary, [part for line, row in enumerate(summary) for part in _rate(row, line * _STEP)]),
        tag("h2", "Each trial"),
        tabled(each),
    )


def _name(row: Row) -> str:
    return row.agent + ", hidden checks" * row.hidden


def _title(trial: Trial) -> str:
    return f"{trial.task}/{trial.agent}" + f" #{trial.number}" * (trial.number > 1) + ", hidden checks" * trial.hidden


def _chart(summary: Sequence[Row], parts: list[Element]) -> Element:
    names = (tag("text", _name(row)[:38], x=0, y=line * _STEP + 15) for line, row in enumerate(summary))
    width, height = _LEFT + _WIDTH + 60, (len(summary) + 1) * _STEP
    return tag("svg", *names, *parts, viewBox=f"0 0 {width} {height}", width=width, role="img")


def _verdicts(summary: Sequence[Row]) -> Element:
    colours = {"accepted": GOOD, "accepted, flagged": WARY, "escalated": PLAIN, "rejected": BAD}
    parts = []
    for line, row in enumerate(summary):
        x, y = float(_LEFT), line * _STEP
        counts = (row.accepted - row.flagged, row.flagged, row.escalated, row.rejected)
        for (name, colour), count in zip(colours.items(), counts, strict=True):
            if count:
                width = _WIDTH * count / row.trials
                parts.append(
                    tag("rect", tag("title", f"{count} {name}"), x=x, y=y, width=width, height=20, fill=colour)
                )
                parts.append(tag("text", str(count), x=x + width / 2, y=y + 15, text_anchor="middle"))
                x += width
    for x, (name, colour) in zip((0, 100, 260, 370), colours.items(), strict=True):
        y = len(summary) * _STEP + 4
        parts += [
            tag("rect", x=_LEFT + x, y=y, width=12, height=12, fill=colour),
            tag("text", name, x=_LEFT + x + 16, y=y + 11),
        ]
    return _chart(summary, parts)


def _rate(row: Row, y: int) -> list[Element]:
    low, high, rate = (_LEFT + _WIDTH * value for value in (*row.interval, row.passed / row.trials))
    return [
        tag("rect", x=_LEFT, y=y + 9, width=_WIDTH, height=2, fill="#8884"),
        tag("rect", x=low, y=y + 6, width=high - low, height=8, fill=PLAIN, opacity=0.5),
        tag("circle", cx=rate, cy=y + 10, r=6, fill=PLAIN),
        tag("text", f"{row.passed / row.trials:.0%}", x=_LEFT + _WIDTH + 12, y=y + 15),
    ]
