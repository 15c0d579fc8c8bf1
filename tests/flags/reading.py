"""Find the flags of a change by reading alone: real trees and real terms, but no check runs."""

from contextlib import contextmanager

from sowloop.judge.bench import Bench
from sowloop.judge.examination import Examination
from sowloop.judge.flags import find_flags
from sowloop.judge.workshop import Workshop
from sowloop.model.contract import Contract
from sowloop.model.evidence import Change
from sowloop.model.terms import Item, Sow
from sowloop.settings import Settings

SUITE = {"id": "suite", "run": "python -m pytest", "report": "junit", "covers": "**"}


@contextmanager
def reader(project):
    """Yields a function of two trees."""
    with Workshop.of(project, Settings()) as workshop:

        def read(base, tree, task="Fix it.", **terms):
            scope = {"write": "**", "tests": "tests/**"}
            sow = Sow.model_validate({"title": "-", "scope": scope, "contract": SUITE, "grants": {"read": []}, **terms})
            with Bench(workshop, Contract(sow, Item(title="-", sow="-", task=task)), base, ()) as bench:
                edited = project.trees.changed(base, tree)
                return find_flags(Examination(bench, tree), Change(tree=tree, patch="0" * 64, edited=edited))

        yield read
