"""What `pause`, `resume` and `cancel` share."""

from typing import Literal

from sowloop.cli.output import say
from sowloop.ledger.ledger import Ledger
from sowloop.loop.control import control
from sowloop.record.recorder import Recorder
from sowloop.store.project import Project


def order(action: Literal["pause", "resume", "cancel"], items: list[str]) -> None:
    for sentence in control(Recorder(Ledger(Project.find())), action, items):
        say(sentence)
