"""Write the text of a first SOW, with a comment above each section for its owner."""

import math
import textwrap
from collections.abc import Iterable

import yaml

from sowloop.admin.detect.found import PLACEHOLDER, Detected, DraftCheck
from sowloop.core.text import one_line

DRAFT = "sow/main.yaml"

_HEAD = f"""\
# A Statement of Work: what agents may change, and how their work is judged.
# Read it, try it with `sowloop doctor`, and put it in force with `sowloop sign {DRAFT}`.
"""
_ABOUT_TESTS = """\
# For an item with no check of its own, a separate run of the agent writes tests that the worker can't see.
# With `ratified`, you read them before the work starts, and it can then be accepted.
"""
_ABOUT_SETUP = """\
# Installs the dependencies, and again for work that changes `inputs`, so that a bump is judged with what it names.
# An agent can write a new lock file only if `grants.network` has these hosts too.
"""
_ABOUT_BUDGET = (
    "# By default an item may spend $20 and a day $100. Set `usd` and `daily_usd`, or lift one by `unlimited`.\n"
)


def draft(name: str, found: Detected, *, login: bool) -> str:
    """Return the SOW for what was found. With `login`, it lends the agent CLI its login file."""
    title = {
        "title": f"Maintain {one_line(name)}",
        "intent": "Make the smallest change that does the task, in the code's own style.",
    }
    notes = "".join(_comment(note, "- ") for note in _once([*found.notes, *unreported(found)]))
    independent = found.tests and any(suite.report for suite in found.suites)
    about_services = "# Each run gets fresh ones, from this machine's own packages.\n"
    sections = [
        _HEAD
        + (f"#\n# What `sowloop init` could not work out, or left out:\n{notes}\n" if notes else "")
        + _yaml(title),
        _scope(found),
        _contract(found),
        about_services + _yaml({"services": found.services}) if found.services else "",
        _setup(found),
        _ABOUT_TESTS + _yaml({"independent_tests": "blind"}) if independent else "",
        _ABOUT_BUDGET + _yaml({"budget": {"attempts": 3, "time": "20m"}}),
        _grants(found, login=login),
    ]
    return "\n".join(filter(None, sections))


def unreported(found: Detected) -> list[str]:
    """Return a note if no suite has a report, without which nobody can tell a new test from an old one."""
    if any(suite.report or suite.run == PLACEHOLDER for suite in found.suites):
        return []
    remedy = "To change that, have it print TAP or write JUnit XML to $SOWLOOP_REPORT, and set its `report`."
    runs = ", ".join(f"`{suite.run}`" for suite in found.suites)
    return [f"{runs} gives no report, so it must pass before any work, and items need `--check`. {remedy}"]


def _scope(found: Detected) -> str:
    manifests = [glob for install in found.setup for glob in install.manifests]
    scope = {"write": _once([*found.sources, *found.documents, *manifests]), "tests": _once(found.tests)}
    scope |= {key: _once(globs) for key, globs in (("protect", found.protect), ("prose", found.prose)) if globs}
    about = "# A change anywhere else is rejected. Tests may be edited, but that earns nothing.\n"
    if found.prose:
        about += "# `prose` needs no check to cover it, and is shown to you as unchecked.\n"
    return about + _yaml({"scope": scope})


def _contract(found: Detected) -> str:
    text = "# No test that passes now may stop passing. A change that no check covers goes to you.\ncontract:\n"
    for check in found.checks:
        entry = _yaml([_terms(check, found)])
        if check.left_out:
            text += _comment(f"Left out: {check.left_out}") + textwrap.indent(entry, "# ")
        else:
            text += (_comment(f"From {check.source}.") if check.source else "") + entry
    return text


def _terms(check: DraftCheck, found: Detected) -> dict[str, object]:
    installs = (install for install in found.setup if check.covers and install.language == check.language)
    terms: dict[str, object] = {"id": one_line(check.id)[-200:], "run": one_line(check.run)}
    terms |= {key: value for key, value in (("report", check.report), ("timeout", check.timeout)) if value}
    terms["covers"] = _once([*check.covers, *(glob for install in installs for glob in install.manifests)])
    if check.select and check.report and not check.left_out:
        terms["select"] = {"files": check.select[0], "run": one_line(check.select[1])}
    return terms


def _setup(found: Detected) -> str:
    setup = {
        "run": " && ".join(install.run for install in found.setup),
        "inputs": _once(glob for install in found.setup for glob in (*install.manifests, *install.settings)),
        "network": _once(host for install in found.setup for host in install.hosts),
    }
    return _ABOUT_SETUP + _yaml({"setup": setup}) if found.setup else ""


def _grants(found: Detected, *, login: bool) -> str:
    grants: dict[str, object] = {"read": _once(found.read)}
    about = "# Runs see the tracked files, the toolchain and these: no home folder, no secret, no network."
    if found.cache:
        grants["cache"] = _once(found.cache)
    if login:
        grants["login"] = True
        about += " `login` lends the agent CLI its login file."
    return f"{about}\n" + _yaml({"grants": grants})


def _comment(text: str, bullet: str = "") -> str:
    """Return a comment that holds text from the project's files, which must not be able to end it."""
    printable = "".join(letter if letter.isprintable() else "?" for letter in one_line(text))
    lines = textwrap.wrap(bullet + printable, 116, subsequent_indent=" " * len(bullet), break_on_hyphens=False)
    return "".join(f"# {line}\n" for line in lines)


def _once(globs: Iterable[str]) -> list[str]:
    return list(dict.fromkeys(globs))


def _yaml(section: object) -> str:
    """Dump YAML with no wrapping, so that a command stays on one line and can be copied."""
    return yaml.safe_dump(section, sort_keys=False, allow_unicode=True, width=math.inf)
