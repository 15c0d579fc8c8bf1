"""The `review` command: decide on all that waits for an owner, in the terminal or in the browser."""

import sys
from collections.abc import Callable
from contextlib import ExitStack, suppress
from functools import cache

import click
from click import option

from sowloop.cli.decisions import find_key, settle
from sowloop.cli.options import command, key_option
from sowloop.cli.output import complain, say, say_block, say_next
from sowloop.cli.records import as_words
from sowloop.cli.terminal_review import TerminalReview
from sowloop.core.errors import BadUsage, Denied, MachineFault, SowloopError, needing
from sowloop.core.records.entry import Entry
from sowloop.core.text import count
from sowloop.log.index import LogIndex
from sowloop.log.writer import LogWriter, require_owner
from sowloop.review.applying import finish_interrupted
from sowloop.review.decide import reply
from sowloop.review.signers import Signers
from sowloop.scheduler.inbox import Inbox, report_reply
from sowloop.store.project import Project
from sowloop.store.ssh import OwnerKey


@command(example="review --web")
@option("--web", is_flag=True, help="in the browser: print a link, and serve it until Ctrl-C")
@option(
    "--port", metavar="PORT", type=click.IntRange(0, 65535), default=0, help="with --web (default: any that is free)"
)
@key_option
def review_command(web: bool, port: int, key: str | None) -> int:
    """Answer questions, ratify tests and decide on proposals, in the terminal or the browser."""
    if port and not web:
        raise BadUsage("--port goes with --web")
    writer, damage = LogWriter(LogIndex(Project.find())), ""
    try:
        finish_interrupted(writer)
        with writer.index as index:
            _ = index.keyring  # it raises where there is no log
    except MachineFault as fault:
        if not web:
            raise
        damage = str(fault)  # which is when the audit's page is wanted most
    with ExitStack() as stack:

        @cache
        def unlocked() -> OwnerKey:
            if damage:
                raise Denied(damage)
            held = stack.enter_context(find_key(key).held())
            with writer.index as index:
                require_owner(held, index.keyring)
            return held

        return _in_browser(writer, port, unlocked) if web else _in_terminal(writer, unlocked)


def _in_terminal(writer: LogWriter, unlocked: Callable[[], OwnerKey]) -> int:
    inbox = Inbox.of(writer.index)
    review = TerminalReview(writer.index, inbox.entries, unlocked)
    if inbox.unstarted:
        say(f"{count(len(inbox.unstarted), 'item')} can't start; `sowloop status` says why.")
    if not inbox.entries:
        say("Nothing awaits a decision.")
        return 0
    if not sys.stdin.isatty():
        raise BadUsage("this needs a terminal; use `review --web`, or `proposals`, `show`, `approve` and `decline`")
    say(f"{inbox.contents}.")
    try:
        review.run()
        say()
        code = _carry_out(writer, review, unlocked)
    except (KeyboardInterrupt, SowloopError, OSError):
        say()
        commands = review.commands()
        if commands:
            say("These decisions were noted, and have not been carried out:")
            say_block("\n".join(commands), "  ")
        raise
    left = Inbox.of(writer.index).contents
    if left:
        say_next("review", f"{left} left")
    else:
        say("The inbox is clear.")
    return code


def _carry_out(writer: LogWriter, review: TerminalReview, unlocked: Callable[[], OwnerKey]) -> int:
    code = 0
    for id, release in review.releases().items():
        try:
            reply(writer, id, release, unlocked())
            say(report_reply(writer.index, id, release))
        except Denied as error:
            complain(str(error))
            code = error.exit_code
    choices = review.choices()
    return max(code, settle(writer, choices, unlocked())) if choices else code


def _in_browser(writer: LogWriter, port: int, unlocked: Callable[[], OwnerKey]) -> int:
    with needing("web"):
        from sowloop.web.context import WebContext
        from sowloop.web.server import serving
    context = WebContext(writer, _describe, tell=lambda notice: complain(notice.text, prefix=False))
    with serving(context, port) as server:
        say(server.link)
        sys.stdout.flush()
        try:
            context.key = unlocked()
        except (BadUsage, Denied) as error:
            context.keyless = str(error)
            complain(f"the pages are read-only: {error}")
        complain("Open that link. It works once. Ctrl-C ends the review", prefix=False)
        with suppress(KeyboardInterrupt):
            server.wait()
        if context.decider.busy:
            left = count(len(context.decider.busy), "decision")
            complain(f"finishing {left}; Ctrl-C again leaves any that has not landed undecided")
    return 0


def _describe(entry: Entry, signers: Signers) -> list[tuple[str, str]]:
    return [(part, "") if isinstance(part, str) else part for part in as_words(entry, signers)]
