"""List the commands, run the one that is named, and turn an error into a message and an exit code."""

import logging
import os
import sqlite3
import sys
from difflib import get_close_matches
from importlib import import_module

import click
from click.shell_completion import CompletionItem, shell_complete

from sowloop.cli.options import CONTEXT_SETTINGS, folder_option
from sowloop.cli.output import complain
from sowloop.core.errors import BadUsage, InvalidFile, MachineFault, SowloopError

# Under each heading of --help: a command, the module that defines NAME_command, and a summary. With the summaries
# here, listing the commands imports none of them.
GROUPS: dict[str, dict[str, tuple[str, str]]] = {
    "Getting started": {
        "demo": ("start", "watch scripted agents fix a bug and try to cheat"),
        "init": ("start", "govern this repository, and draft a SOW"),
        "add": ("start", "add an item to the backlog"),
        "judge": ("judge", "give a verdict on your own change, or on any branch"),
        "check": ("start", "read every file, and name its faults"),
        "doctor": ("start", "try the sandbox, the key, the agent and the suite"),
        "schema": ("start", "print the JSON Schema of a kind of file"),
        "completion": ("completion", "print a shell's completion script"),
    },
    "For the owner": {
        "sign": ("owner", "put a SOW, an item or an ontology file in force"),
        "revoke": ("owner", "take a signed file out of force"),
        "proposals": ("owner", "list what awaits a decision"),
        "show": ("owner", "show a work order, with its diff"),
        "review": ("review", "decide on the queue, in the terminal or the browser"),
        "try": ("owner", "check a proposal out in a scratch worktree"),
        "approve": ("decisions", "apply proposals"),
        "decline": ("decisions", "send a proposal back, with a reason"),
        "retry": ("decisions", "give a parked item its budget afresh"),
        "keys": ("owner", "list, rotate, add and remove keys"),
    },
    "For the operator": {
        "tick": ("operator", "do all the work that is due"),
        "daemon": ("operator", "keep doing the work that falls due"),
        "service": ("operator", "print a systemd unit or a crontab line"),
        "status": ("status", "show what happened, what it cost, and what needs you"),
        "schedule": ("operator", "list when a recurring item will run"),
        "pause": ("operator", "pause the loop, or one item"),
        "resume": ("operator", "resume the loop, or one item"),
        "cancel": ("operator", "stop running work, and park it"),
        "trace": ("trace", "show each step of a run"),
        "worker": ("operator", "run work orders for a coordinator elsewhere"),
    },
    "For the auditor": {
        "log": ("auditor", "list the records"),
        "audit": ("auditor", "verify the log, and compute each verdict again"),
        "export": ("auditor", "write one witness out, with its proofs"),
        "verify": ("auditor", "verify an exported witness"),
        "replay": ("auditor", "run a witness's checks again"),
        "gate": ("auditor", "pass only commits that an owner approved"),
        "publish": ("auditor", "put the log on a git ref"),
    },
    "What the work is for": {
        "describe": ("describe", "ask the ontology"),
        "mode": ("ontology", "show a workflow"),
        "qa": ("ontology", "show approved procedures"),
        "view": ("ontology", "compose an agent's context"),
        "pass": ("ontology", "pass a gate that needs an owner"),
        "retire": ("ontology", "take a lesson or a procedure out of memory"),
        "drill": ("ontology", "plant each check's fault, and see that it fires"),
        "mcp": ("ontology", "serve the ontology to agents, read-only"),
        "eval": ("eval", "measure agents, and how often a cheat is accepted"),
    },
}
COMMANDS = {name: row for group in GROUPS.values() for name, row in group.items()}
COMPLETE_VARIABLE = "_SOWLOOP_COMPLETE"  # set by a completion script, when it asks what may come next

_ABOUT = """\
usage: sowloop [-C DIR] COMMAND [--help]
       sowloop --version

A governed loop for coding agents. No scope and contract, no start. No witness, no done.
"""


def dispatch(words: list[str]) -> int:
    """Run a command line, report any error on standard error, and return the exit code."""
    logging.getLogger("sowloop").handlers = [_WarningHandler()]
    try:
        code = _run(words)
        sys.stdout.flush()
        return code
    except SowloopError as error:
        complain(str(error), prefix=not isinstance(error, InvalidFile))
        return error.exit_code
    except BrokenPipeError:
        raise
    except (OSError, sqlite3.OperationalError) as error:
        complain(str(error))
        return MachineFault.exit_code


def load_command(name: str) -> click.Command:
    """Import the command of this name."""
    module, _ = COMMANDS[name]
    command: click.Command = getattr(import_module(f"sowloop.cli.{module}"), f"{name}_command")
    return command


def _run(words: list[str]) -> int:
    if COMPLETE_VARIABLE in os.environ:
        return shell_complete(root, {}, "sowloop", COMPLETE_VARIABLE, os.environ[COMPLETE_VARIABLE])
    if any(word != word.encode(errors="replace").decode() for word in words):
        raise BadUsage("an argument is not UTF-8 text")
    try:
        # Not click's own `main`, which would exit with 1 on Ctrl-C and on a closed pipe.
        with root.make_context("sowloop", list(words)) as context:
            return int(root.invoke(context) or 0)
    except click.exceptions.Exit as done:
        return done.exit_code
    except click.UsageError as error:
        cause = " ".join(error.format_message().split()).removesuffix(".")
        path = error.ctx.command_path if error.ctx else "sowloop"
        raise BadUsage(f"{cause[0].lower()}{cause[1:]}; see `{path} --help`") from None


class _LazyGroup(click.Group):
    """A group that imports a command only when it is named."""

    def get_command(self, ctx: click.Context, cmd_name: str) -> click.Command | None:
        return load_command(cmd_name) if cmd_name in COMMANDS else None

    def parse_args(self, ctx: click.Context, args: list[str]) -> list[str]:
        try:
            return super().parse_args(ctx, args)
        except click.NoSuchOption as error:
            raise click.UsageError(f"name the command first, and {error.option_name} after it") from None

    def resolve_command(
        self, ctx: click.Context, args: list[str]
    ) -> tuple[str | None, click.Command | None, list[str]]:
        name, *rest = args
        if name in COMMANDS or ctx.resilient_parsing:
            return super().resolve_command(ctx, args)
        if name != "help":
            guess = "".join(f"; did you mean {close}?" for close in get_close_matches(name, COMMANDS, n=1))
            raise BadUsage(f"there is no command {name}{guess or ';'} see `sowloop --help`")
        if rest and rest[0] in COMMANDS:
            return super().resolve_command(ctx, [rest[0], "--help"])
        click.echo(self.get_help(ctx))
        raise click.exceptions.Exit

    def get_help(self, ctx: click.Context) -> str:
        lines = [_ABOUT]
        for heading, group in GROUPS.items():
            lines += [f"{heading}:", *(f"  {name:<11}{summary}" for name, (_, summary) in group.items()), ""]
        return "\n".join([*lines, "Each command's --help has an example. Those that report take --json."])

    def shell_complete(self, ctx: click.Context, incomplete: str) -> list[CompletionItem]:
        names = [CompletionItem(name, help=row[1]) for name, row in COMMANDS.items() if name.startswith(incomplete)]
        return names + super().shell_complete(ctx, incomplete)


@click.group(cls=_LazyGroup, invoke_without_command=True, context_settings=CONTEXT_SETTINGS)
@click.version_option(package_name="sowloop", message="sowloop %(version)s", help="print the version")
@folder_option
@click.pass_context
def root(context: click.Context) -> int:
    """List the commands, if none was named."""
    if context.invoked_subcommand:
        return 0
    click.echo(context.get_help())
    return BadUsage.exit_code


class _WarningHandler(logging.Handler):
    def emit(self, record: logging.LogRecord) -> None:
        complain(record.getMessage())
