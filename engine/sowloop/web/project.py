"""The pages about the project: its backlog, its terms and its log."""

from typing import NamedTuple

from starlette.responses import Response

from sowloop.core.crypto.keys import PublicKey
from sowloop.core.errors import BadUsage, MachineFault
from sowloop.core.state.authority import Authority, Refused, Sealed
from sowloop.core.state.project_files import ParsedFile
from sowloop.core.terms.config import nearest
from sowloop.core.terms.schema import Sow
from sowloop.review.signers import Signers
from sowloop.scheduler.scan import BacklogScan
from sowloop.web.page import Page

STATES = ("parked", "refused", "review", "running", "ready", "waiting", "done", "dropped")  # what needs a person first
ITEMS, RECORDS = 200, 100  # on a page


class TermsRow(NamedTuple):
    """A SOW, with its seal and any reason why it is not in force."""

    source: ParsedFile[Sow]
    sealed: Sealed | None  # its last seal, whether or not that is of this text
    refusal: Refused | None

    @property
    def signer(self) -> PublicKey | None:
        """The owner who made its last seal."""
        return PublicKey.parse(self.sealed.signer) if self.sealed else None


def scan_of(page: Page) -> BacklogScan:
    """Read the backlog and the terms as they are now."""
    return BacklogScan.of(page.context.index, page.context.project.settings())


def ontology_fault(authority: Authority) -> str:
    """Return why the ontology is not in force, which stops all work. Empty if it is."""
    try:
        _ = authority.ontology
    except Refused as refusal:
        return str(refusal)
    return ""


def backlog_page(page: Page) -> Response:
    """List the items by state, those that need a person first."""
    candidates = scan_of(page).candidates()
    only, start = page.query("state"), page.number("start")
    groups = {state: [found for found in candidates if found.status.state == state] for state in STATES}
    shown = {state: group[start : start + ITEMS] for state, group in groups.items() if only in ("", state)}
    with page.context.index as index:
        progress = {found.name: index.state.progress(found.name) for group in shown.values() for found in group}
        runs = {item: running.id for item, running in index.state.running.items()}
    return page.render("backlog.html", groups=groups, shown=shown, only=only, start=start, progress=progress, runs=runs)


def sows_page(page: Page) -> Response:
    """List the SOWs."""
    scan = scan_of(page)
    sows = [_terms(scan, source) for source in scan.authority.project_files.sows.values()]
    return page.render("sows.html", sows=sows, doubt=ontology_fault(scan.authority))


def sow_page(page: Page) -> Response:
    """Show one SOW and its seal."""
    scan = scan_of(page)
    sows = scan.authority.project_files.sows
    if page.name not in sows:
        raise BadUsage(f"no SOW is called {page.name}; {nearest(page.name, sows)}")
    terms, signers = _terms(scan, sows[page.name]), Signers(page.context.project.git)
    return page.render("sow.html", terms=terms, signers=signers, doubt=ontology_fault(scan.authority))


def log_page(page: Page) -> Response:
    """List a page of records, newest first. The first page also has an audit."""
    context, newest = page.context, "before" not in page.request.query_params
    audit = context.audited() if newest else None
    try:
        with context.index as index:
            stop = min(page.number("before", index.size), index.size)
        span = range(max(stop - RECORDS, 0), stop)
        entries, newer, fault = list(index.entries(span=span))[::-1], index.size - stop, ""
    except MachineFault as error:  # the audit has the details, so this page above all must still be shown
        span, entries, newer, fault = range(0), [], 0, str(error)
    signers = Signers(context.project.git)
    rows = [(entry, context.describe(entry, signers)) for entry in entries]
    values = {"span": span, "newer": newer, "step": RECORDS, "fault": fault, "newest": newest, "audit": audit}
    return page.render("log.html", rows=rows, **values)


def audit_result(page: Page) -> Response:
    """Return the audit's part of the log page, which asks again until the audit has ended."""
    return page.render("audit.html", audit=page.context.audited())


def _terms(scan: BacklogScan, source: ParsedFile[Sow]) -> TermsRow:
    try:
        return TermsRow(source, scan.authority.in_force(source, scan.now)[1], None)
    except Refused as refusal:
        own = str(refusal) != ontology_fault(scan.authority)
        return TermsRow(source, scan.authority.seals.get(source.file), refusal if own else None)
