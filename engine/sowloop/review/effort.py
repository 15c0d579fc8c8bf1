"""Say who did a work order's work, how long that took, and what it cost."""

from sowloop.core.records.evidence import Conduct
from sowloop.core.records.kinds import Supplied, WorkOrder
from sowloop.core.text import count
from sowloop.core.usage import NANO, Usage


def effort_of(order: WorkOrder) -> str:
    """Return the attempt, the agents, the time and the cost, in one line."""
    start, evidence = order.start, order.evidence
    conduct, usage = evidence.conduct, evidence.usage
    tests, ms = evidence.independent, evidence.agent_ms
    worked = conduct.stop is not None or conduct.ms
    supplied = _supplied(start.supplied) if start.supplied else ""
    if not (worked or ms):
        return supplied or "no agent ran"
    parts = (
        supplied or (f"attempt {start.attempt} by {_agent(start.agent, conduct)}" if worked else ""),
        f"tests by {_agent(tests.writer, tests.conduct)}" if tests and tests.run == order.run else "",
        f"{ms / 1000:.1f} s" if ms < 100_000 else f"{ms / 60_000:.0f} min",
        count(usage.tokens, "token") if usage.tokens else "",
        price(usage),
    )
    return ", ".join(filter(None, parts))


def price(usage: Usage) -> str:
    """Format a cost in dollars. A cost that is unknown is never shown as zero."""
    dollars = usage.nano_usd / NANO
    known = f"${dollars:,.2f}" if dollars >= 0.1 or not dollars else f"${dollars:.4f}"
    if not usage.unpriced:
        return known
    return f"at least {known}" if dollars else "cost unknown"


def _supplied(work: Supplied) -> str:
    if work.rebuilds:
        return f"the work of {work.rebuilds[:12]}, rebuilt on a newer base"
    author = work.author.partition(" <")[0]
    return f"commit {(work.commit or '')[:12]}" + f" by {author}" * bool(author)


def _agent(name: str, conduct: Conduct) -> str:
    return f"{name} ({conduct.model})" if conduct.model else name
