"""The `status` command: the state of the loop and of each item, on one screen."""

from collections import Counter
from dataclasses import replace
from datetime import datetime, timedelta, tzinfo
from typing import TYPE_CHECKING, Any

from click import option

from sowloop.cli.options import command, json_option, past
from sowloop.cli.output import Part, Styled, say, say_json, say_table, shorten, toned
from sowloop.core.errors import BadUsage, MachineFault, needing
from sowloop.core.state.cost import Cost
from sowloop.core.text import count
from sowloop.core.usage import Usage
from sowloop.log.index import LogIndex
from sowloop.review.wording import cause, verdict_in_words
from sowloop.scheduler.report import StatusReport, duration
from sowloop.scheduler.scan import Candidate
from sowloop.settings import Settings
from sowloop.store.clock import now
from sowloop.store.project import Project

if TYPE_CHECKING:
    from sowloop.fleet.roster import Worker

_SECTIONS = {
    "Needs you": (("parked", "refused", "unpushed", "review"), 8),
    "In hand": (("running", "ready", "waiting"), 5),
    "Over": (("done", "dropped"), 0),
}
"""The states that each section lists, and how many rows it may have, so that the whole fits a screen."""

_WIDEST = 160  # an agent's question can be pages long


@command(example="status")
@option("--since", metavar="TIME", type=past, default="24h", help="count from then (default: 24h ago)")
@option("--all", "everything", is_flag=True, help="list every item, past one screen")
@json_option
def status_command(since: datetime, everything: bool, json: bool) -> None:
    """Show what the loop has done lately, what that cost, and which items need you."""
    span = now() - since
    if span < timedelta(0):
        raise BadUsage("--since is in the future")
    project = Project.find()
    settings = project.settings()
    report = StatusReport.of(LogIndex(project), settings, span)
    try:
        workers = _workers(project, settings)
    except MachineFault as fault:
        workers = []
        report = replace(report, warnings=[*report.warnings, str(fault)])
    if json:
        say_json({**_as_json(report, settings.zone), "workers": [worker.whole() for worker in workers]})
        return
    _say_summary(report, Counter(worker.state for worker in workers) if settings.fleet else None)
    if everything and workers:
        say()
        say(Styled("Workers", "bold"))
        say_table(((worker.host, worker.state, worker.fingerprint) for worker in workers), "  ")
    for title, (states, rows) in _SECTIONS.items():
        listed = [
            candidate for state in states for candidate in report.candidates if _listed_as(candidate, report) == state
        ]
        shown = listed if everything else listed[:rows]
        if shown:
            say()
            say(Styled(title, "bold"))
            say_table((_row(candidate, report, settings.zone) for candidate in shown), "  ")
            if len(listed) > len(shown):
                say(Styled(f"  and {len(listed) - len(shown):,} more; see `sowloop status --all`", "dim"))


def _listed_as(candidate: Candidate, report: StatusReport) -> str:
    return "unpushed" if candidate.name in report.unpushed else candidate.status.state


def _say_summary(report: StatusReport, workers: Counter[Any] | None) -> None:
    loop = f"last tick {duration(report.now - report.last_tick)} ago" if report.last_tick else "never run"
    loop = "at work" if report.alive else loop
    usage = report.usage
    orders = count(report.verdicts.total(), "work order")
    cost = [f"${usage.nano_usd / 1e9:,.2f}", count(usage.tokens, "token")]
    if usage.unpriced:
        cost = [f"at least {cost[0]} (some is unknown)", cost[1]] if usage.tokens else ["not metered"]
    states = Counter(candidate.status.state for candidate in report.candidates)
    rows = {
        "Loop": f"paused, until `sowloop resume`; {loop}" if report.paused else loop,
        f"Last {duration(report.now - report.since)}": f"{orders}: {_tally(report.verdicts)}".removesuffix(": "),
        "Cost": ", ".join([*cost, f"{duration(timedelta(milliseconds=report.agent_ms))} of agents' time"]),
        "Items": _tally(states) or "none; see `sowloop add`",
    }
    total = sum((each.total for each in report.costs.values()), Usage())
    if total.tokens:
        wasted = sum((each.wasted for each in report.costs.values()), Usage())
        rows["Spent on them"] = _spent(Cost(total=total, wasted=wasted))
    if workers is not None:
        rows["Workers"] = _tally(workers) or "none"
    say_table((Styled(label, "bold"), text) for label, text in rows.items())
    faults = [f"{count(len(report.problems), 'fault')} in files; see `sowloop check`"] if report.problems else []
    for warning in (*report.warnings, *faults):
        say(Styled("Warning: ", "yellow"), warning)


def _tally(counts: Counter[Any]) -> str:
    return ", ".join(f"{number:,} {verdict_in_words(word)}" for word, number in counts.most_common())


def _spent(cost: Cost) -> str:
    """Describe a cost in money or, where a price is unknown, in tokens. Empty if nothing was metered."""
    total, wasted = (
        count(usage.tokens, "token") if cost.total.unpriced else f"${usage.nano_usd / 1e9:,.2f}"
        for usage in (cost.total, cost.wasted)
    )
    return "" if not cost.total.tokens else f"{total} ({wasted} for nothing)" if cost.wasted.tokens else total


def _row(candidate: Candidate, report: StatusReport, zone: tzinfo) -> list[Part]:
    status = candidate.status
    detail = shorten(status.detail, _WIDEST)
    if candidate.name in report.unpushed:
        detail = f"approved, and not pushed: {report.unpushed[candidate.name]}"
    elif status.until:
        form = "%a %H:%M %Z" if status.until - report.now < timedelta(days=6) else "%Y-%m-%d %H:%M %Z"
        detail += f"; until {status.until.astimezone(zone):{form}}"
    elif status.state == "parked":
        detail += "; see `sowloop show` and `retry`"
    metered = any(cost.total.tokens for cost in report.costs.values())
    spent = [_spent(report.costs.get(candidate.name, Cost()))] if metered else []
    return [candidate.name, toned(status.state), cause(status.reason or ""), *spent, detail]


def _as_json(report: StatusReport, zone: tzinfo) -> dict[str, Any]:
    def iso(moment: datetime | None) -> str | None:
        return moment.astimezone(zone).isoformat() if moment else None

    def item(candidate: Candidate) -> dict[str, Any]:
        name, cost = candidate.name, report.costs.get(candidate.name, Cost())
        spent = {"cost_usd": cost.total.cost_usd, "tokens": cost.total.tokens}
        spent |= {"wasted_usd": cost.wasted.cost_usd, "wasted_tokens": cost.wasted.tokens}
        status = {**vars(candidate.status), "until": iso(candidate.status.until)}
        return {"id": name, **status, **spent, "unpushed": name in report.unpushed}

    return {
        "items": list(map(item, report.candidates)),
        "loop": {"running": report.alive, "paused": report.paused, "last_tick": iso(report.last_tick)},
        "recent": {
            "since": iso(report.since),
            "work_orders": report.verdicts.total(),
            "verdicts": report.verdicts,
            "cost_usd": report.usage.cost_usd,
            "tokens": report.usage.tokens,
            "agent_seconds": report.agent_ms / 1000,
        },
        "warnings": report.warnings,
        "problems": [vars(problem) for problem in report.problems],
    }


def _workers(project: Project, settings: Settings) -> "list[Worker]":
    """Return the fleet's workers, if there is a fleet. Raises MachineFault if it is out of reach."""
    if not settings.fleet:
        return []
    with needing("fleet"):
        from sowloop.fleet.roster import workers
    return workers(project, settings.fleet)
