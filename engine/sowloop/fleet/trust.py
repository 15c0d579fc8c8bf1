"""Why a worker believes a job: its engine's key and its seals trace back to the owner whom the worker pinned."""

from collections.abc import Iterable
from datetime import datetime
from typing import Literal, Self

from sowloop.model.authority import Authority, Refused
from sowloop.model.contract import Contract
from sowloop.model.data import Record
from sowloop.model.errors import BadEvidence
from sowloop.model.keyring import Keyring
from sowloop.model.keys import PublicKey
from sowloop.model.ontology import OntologyFile
from sowloop.model.permissions import Permissions
from sowloop.model.records import Terms
from sowloop.model.seals import Sealed, sow_file
from sowloop.model.shelf import Shelf, Source
from sowloop.model.sshsig import VerifyOtherTypes
from sowloop.model.terms import Item, Sow
from sowloop.model.warrant import Seal, Warrant
from sowloop.runner.job import Job
from sowloop.settings import Settings
from sowloop.settings.agents import Agent
from sowloop.settings.fleet import UNSANDBOXED
from sowloop.store.blobs import Blobs


class Trust(Record):
    """A log's keys, as far as a worker has followed them. It only moves on, so a key that was rotated stays out."""

    keyring: Keyring | None = None
    warrants: int = 0

    def after(self, texts: Iterable[str], origin: str, owner: PublicKey, other_types: VerifyOtherTypes) -> Self:
        """Raises BadEvidence unless the pinned owner has signed one of the log's warrants about keys.

        Being named an owner is not enough, since anyone can begin a log and name anyone. Each warrant names the one
        before it, so the pinned owner's signature vouches for all of those.
        """
        keyring, number, vouched = self.keyring, self.warrants, self.keyring is not None
        for warrant in map(Warrant.parse, texts):
            keyring = keyring.after(warrant, other_types) if keyring else Keyring.found(warrant, other_types)
            number, vouched = number + 1, vouched or warrant.signature.key == owner
        if not (keyring and vouched and keyring.origin == origin):
            raise BadEvidence("keys", f"its log's keys don't trace back to the pinned owner, {owner.fingerprint}")
        return self.but(keyring=keyring, warrants=number)


class Casting(Record):
    """All that a job says of an agent. Where a model is, and its key, a worker learns from its own settings alone."""

    command: str | None = None
    modelled: bool = False  # it reaches a model through the engine, so the worker must define it too
    retry_with: str | None = None

    @classmethod
    def for_agent(cls, agent: Agent) -> Self:
        return cls(command=agent.command, modelled=bool(agent.protocol or agent.cli), retry_with=agent.retry_with)


class Mandate(Record):
    """A job, with all that a worker needs to believe it and to run it as the coordinator would."""

    job: Job
    seals: tuple[str, ...]  # the warrants of the SOW, the item and the ontology
    root: str  # where workspaces are seen
    object_format: Literal["sha1", "sha256"]
    agents: dict[str, Casting]
    reviewer: str | None = None
    deny: tuple[str, ...] = ()  # the coordinator's own permissions
    ask: tuple[str, ...] = ()
    allow: tuple[str, ...] = ()

    def contract(self, blobs: Blobs, keyring: Keyring, now: datetime, other_types: VerifyOtherTypes) -> Contract:
        """Authorise the terms afresh, by the rules that the coordinator used. Raises BadEvidence."""
        terms, warrants, seals = self.job.start.terms, {}, {}
        for warrant in map(Warrant.parse, self.seals):
            keyring.verify(warrant, other_types)
            seal = warrant.subject(Seal)
            warrants[seal.file] = (warrant,)
            seals[seal.file] = Sealed(id=warrant.id, seal=seal, signer=str(warrant.signature.key))
        sow_name, item_name, *_ = sealed_files(terms)
        sow = Source.of(Sow, f"{sow_name}.yaml", blobs.get(terms.sow_text), warrants.get(sow_name, ()))
        item = Source.of(Item, f"{item_name}.yaml", blobs.get(terms.item_text), warrants.get(item_name, ()))
        ontology = {
            path: Source.of(OntologyFile, path, blobs.get(text), warrants.get(path.rpartition(".")[0], ()))
            for path, text in terms.ontology
        }
        shelf = Shelf({terms.sow: sow}, {terms.item: item}, ontology, dict(terms.hidden))
        try:
            authorised = Authority(shelf, seals, keyring).authorise(item, now)
        except Refused as refusal:
            raise BadEvidence("authority", f"its terms are not in force: {refusal.reason}") from None
        if authorised.terms != terms:
            raise BadEvidence("authority", "its terms are not those that were sealed")
        if authorised.contract.sow.grants.unsandboxed:
            raise BadEvidence("authority", UNSANDBOXED)
        return authorised.contract

    def settings(self, own: Settings) -> Settings:
        """The worker's own, with the job's commands, and the rules of both machines."""
        agents = dict(own.agents)
        for name, casting in self.agents.items():
            if not casting.modelled:
                agents[name] = Agent(command=casting.command, retry_with=casting.retry_with)
            elif name in agents:
                given = {"command": casting.command} if casting.command and not agents[name].cli else {}
                agents[name] = agents[name].model_copy(update={**given, "retry_with": casting.retry_with})
        mine = own.permissions
        permissions = Permissions(
            deny=(*self.deny, *mine.deny), ask=(*self.ask, *mine.ask), allow=self.allow or mine.allow
        )
        reviewer = self.reviewer if self.reviewer in agents else None
        return own.model_copy(
            update={"agents": agents, "agent": None, "reviewer": reviewer, "permissions": permissions}
        )


def sealed_files(terms: Terms) -> list[str]:
    """What the seals call the SOW, the item and each file of the ontology."""
    return [sow_file(terms.sow), f"backlog/{terms.item}", *(path.rpartition(".")[0] for path, _ in terms.ontology)]
