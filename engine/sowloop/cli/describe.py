"""The `describe` command, and how an answer about the ontology is printed."""

from collections.abc import Callable
from typing import Any, get_args

import click
from click import argument, option

from sowloop.cli.options import command, json_option
from sowloop.cli.output import Styled, complain, say, say_block, say_json, say_table, toned
from sowloop.core.errors import BadUsage
from sowloop.core.text import abbreviate, count
from sowloop.ontology.queries import Answer, OntologyQueries, Topic
from sowloop.store.project import Project

_TOPICS = get_args(Topic)

lang_option = option("--lang", metavar="LANG", help="the language of terms, such as es")


@command(example="describe constraints")
@argument("topic", metavar="[TOPIC]", type=click.Choice(_TOPICS), default="project", help=", ".join(_TOPICS))
@argument("id", required=False, help="only this one; for a decision, with its whole impact")
@lang_option
@json_option
def describe_command(topic: Topic, id: str | None, lang: str | None, json: bool) -> None:
    """Show what the ontology declares: about the project as a whole, or on one topic."""
    if id and topic == "project":
        raise BadUsage("`describe project` takes no ID")
    with OntologyQueries(Project.find()) as queries:
        answer = queries.describe(topic, id, lang)
    section = next(iter(answer))
    if topic in ("project", "memory") or answer[section]:
        say_answer(answer, _PRINTERS[topic], json=json)
    else:
        say_answer(answer, lambda _: say(f"The ontology declares no {section}."), json=json)


def say_answer(answer: Answer, as_text: Callable[[Answer], None], *, json: bool) -> None:
    """Print an answer as JSON or as text, after a warning if the ontology may not be in force."""
    if answer["doubt"]:
        complain(f"the ontology is shown as written, and may not be in force: {answer['doubt']}")
    if json:
        say_json(answer)
    else:
        as_text(answer)


def say_memory(rows: list[dict[str, Any]], nothing: str) -> None:
    """Print lessons or procedures with what each cost to learn, or the text `nothing` if there are none."""
    for row in rows:
        cost = row["cost"]
        spent = [count(cost["attempts"], "attempt"), f"{cost['seconds']:.0f} s"]
        spent += [count(cost["tokens"], "token")] if cost["tokens"] else []
        spent += [f"${cost['usd']:.2f}"] if cost["usd"] else []
        say(
            Styled(row["id"], "bold"),
            Styled(f"  {row['item']}, witness {row['witness'][:12]}, {', '.join(spent)}", "dim"),
        )
        say_block(row["text"], "  ")
        if row["possibly_stale"]:
            say(Styled(f"  possibly stale: {abbreviate(row['changed'])} changed since", "yellow"))
    if not rows:
        say(nothing)


def _project(answer: Answer) -> None:
    project = answer["project"]
    declared = {section: ids for section, ids in answer["declared"].items() if ids}
    if not (declared or any(project.values())):
        say("This project has no ontology. Write one in sow/ontology/; `sowloop schema ontology` has its keys.")
        return
    if project["name"]:
        say(Styled(project["name"], "bold"))
    if project["purpose"]:
        say_block(project["purpose"])
    for kind in ("axioms", "tensions", "practices"):
        _heading(kind.capitalize(), project[kind])
        for id, principle in project[kind].items():
            say_block(f"{id}: {principle['statement']}", "  ")
    _heading("Declared", declared)
    say_table(((count(len(ids), kind[:-1]), Styled(abbreviate(ids), "dim")) for kind, ids in declared.items()), "  ")
    _heading("State", answer["dimensions"])
    _state(answer, "  ")
    _heading("Inert", answer["inert"])
    say_table(((found["kind"], Styled(found["id"], "yellow"), found["why"]) for found in answer["inert"]), "  ")
    _heading("Warnings", answer["warnings"])
    for warning in answer["warnings"]:
        say("  ", warning)


def _heading(title: str, content: object) -> None:
    if content:
        say()
        say(Styled(title, "bold"))


def _constraints(answer: Answer) -> None:
    for row in answer["constraints"]:
        origin = f"discovered by witness {row['witness'][:12]}" if row["witness"] else "normative"
        facts = (row["type"], origin, row["decision"] and f"from {row['decision']}", ", ".join(row["covers"]))
        say(Styled(row["id"], "bold"), Styled(f"  {'; '.join(filter(None, facts))}", "dim"))
        say_block(row["claim"], "  ")
        if not row["binding"]:
            say(Styled("  binds nothing until an owner signs it in sow/ontology/", "yellow"))
        else:
            proof = f"last proved by witness {row['proved_by'][:12]}" if row["proved_by"] else "no approved proof yet"
            say(f"  {proof}; ", _DRILLED[row["fired"]])


def _state(answer: Answer, indent: str = "") -> None:
    for row in answer["dimensions"]:
        aim = "as desired" if row["current"] == row["desired"] else f"desired: {row['desired']}"
        ahead = f"; next: {row['next']}" if row["next"] else ""
        say(indent, Styled(row["id"], "bold"), " is ", Styled(row["current"], "cyan"), f" ({aim}{ahead})")
        for way in row["ahead"]:
            gate = way["gate"] and (way["held"] or f"the gate {way['gate']} is passed")
            for why in filter(None, (way["blocker"] and f"blocked: {way['blocker']}", gate)):
                say_block(f"to {way['to']}, {why}", f"{indent}  ")


def _gates(answer: Answer) -> None:
    say_table((Styled(r["id"], "bold"), r["permeability"], r["why"] or toned("passed")) for r in answer["gates"])


def _terms(answer: Answer) -> None:
    for row in answer["terms"]:
        origin = row["origin"] and f"from {row['origin']['kind']} {row['origin']['ref']}"
        say(
            Styled(row["name"], "bold"),
            Styled(f"  {'; '.join(filter(None, (row['id'], row['category'], origin)))}", "dim"),
        )
        say_block(row["definition"], "  ")
        _lists(row, "aliases", "related", "forbidden")


def _decisions(answer: Answer) -> None:
    for row in answer["decisions"]:
        by = f" by {row['superseded_by']}" if row["superseded_by"] else ""
        say(Styled(row["id"], "bold"), "  ", toned(row["status"]), f"{by}: {row['title'].strip()}")
        if row["rationale"]:
            say_block(row["rationale"], "  ")
        _lists(row, "supersedes", "constraints", "terms")
        for witness in row.get("witnesses", ()):
            checks = ", ".join(f"{id} {'passed' if passed else 'failed'}" for id, passed in witness["checks"].items())
            say(f"  witness {witness['id'][:12]}  {witness['item']}  ", toned(witness["verdict"]), f"  {checks}")


def _lists(row: Answer, *keys: str) -> None:
    for key in filter(row.get, keys):
        say(f"  {key}: {', '.join(row[key])}")


_DRILLED = {
    None: Styled("never drilled", "yellow"),
    True: Styled("fired in its last drill", "green"),
    False: Styled("did not fire in its last drill", "red"),
}
_PRINTERS: dict[Topic, Callable[[Answer], None]] = {
    "project": _project,
    "constraints": _constraints,
    "state": _state,
    "gates": _gates,
    "terms": _terms,
    "decisions": _decisions,
    "memory": lambda answer: say_memory(answer["memory"], "Nothing has been approved into memory."),
}
