"""The executor that gives jobs to workers."""

import logging
import time
from collections.abc import Callable, Iterator
from contextlib import closing, contextmanager, suppress
from datetime import date
from typing import Self

from sowloop.fleet.customs import Customs
from sowloop.fleet.messages import Call
from sowloop.fleet.office import Office
from sowloop.fleet.steps import FleetSteps, Notes, keep_trace
from sowloop.fleet.trust import Casting, Mandate, sealed_files
from sowloop.fleet.watch import Watch
from sowloop.harness.permissions.enforcement import reviewer_of
from sowloop.ledger.ledger import Ledger
from sowloop.model.errors import BadEvidence
from sowloop.model.records import Sealing
from sowloop.model.warrant import Warrant
from sowloop.runner.job import Job, Reins, Work
from sowloop.runner.journal import Journal
from sowloop.settings import Settings
from sowloop.store.project import Project
from sowloop.store.witnessed import Witnessed


class Coordinator:
    """Use it in a `with` block. Entering raises MachineFault if Temporal is out of reach."""

    def __init__(self, project: Project, settings: Settings) -> None:
        assert settings.fleet
        self._project, self._settings = project, settings
        self._office = Office(project, settings.fleet, settings.concurrency)
        self._witnessed = Witnessed(project.blobs)
        self._taken: set[str] = set()  # runs that this process began
        self._swept: date | None = None

    def __enter__(self) -> Self:
        self._mandates = Mandates(self._office.__enter__().ledger, self._settings)
        return self

    def __exit__(self, *error: object) -> None:
        self._office.__exit__(*error)

    def reach(self, given_up: Callable[[], object]) -> None:
        office, watch = self._office, Watch(self._office)
        if (today := office.store.open_day()) != self._swept:
            office.store.sweep()
            self._swept = today
        if not watch.look({}):
            logging.getLogger("sowloop").warning("waiting for a worker at %s", office.fleet.address)
            while not (given_up() or watch.look({})):
                time.sleep(0.1)

    @contextmanager
    def take(self, job: Job, reins: Reins) -> Iterator[FleetSteps]:
        self._taken.add(job.run)
        contract = self._witnessed.contract(job.start.terms)
        with closing(FleetSteps(self._office, self._settings, self._mandates.of(job), contract, reins)) as steps:
            yield steps

    def salvage(self, job: Job) -> Work | None:
        journal = Journal(self._project.state, job)
        # A worker goes on while its coordinator is dead. It is stopped now, and hands over what it has.
        last_reply = "" if job.run in self._taken else self._office.recall(job.run).result()
        try:
            notes = Notes.decode(journal.remote.read_bytes())
        except FileNotFoundError:
            return journal.work()  # no agent began; or one did on this machine, before `fleet` was set
        work, owed = notes.work, notes.owed.written_off()
        with suppress(BadEvidence):
            if notes.awaited and last_reply and (call := Call.read(last_reply)).step == notes.awaited:
                found = Customs(self._office, job, self._witnessed.contract(job.start.terms)).work(call)
                work, owed = found.but(ran=(*work.ran, *found.ran)), notes.owed
                keep_trace(journal, work, self._project.blobs)
        return work.but(conduct=work.conduct.but(usage=work.conduct.usage + owed.lost))

    def finish(self, job: Job, *, suspended: bool) -> None:
        self._taken.discard(job.run)
        Journal(self._project.state, job).close(keep_agents=suspended)


class Mandates:
    """Gathers what a worker needs to believe a job."""

    def __init__(self, ledger: Ledger, settings: Settings) -> None:
        self._ledger, self._settings = ledger, settings
        self._seals: dict[str, str] = {}  # each warrant's text, by its id

    def of(self, job: Job) -> Mandate:
        settings, project, terms = self._settings, self._ledger.project, job.start.terms
        with self._ledger as ledger:
            _, _, *ontology = sealed_files(terms)
            ids = [terms.sow_seal, *filter(None, [terms.item_seal]), *(ledger.fold.seals[f].id for f in ontology)]
            if not self._seals.keys() >= set(ids):
                bodies = (entry.body for entry in ledger.entries(Sealing))
                self._seals = {Warrant.parse(b.warrant).id: b.warrant for b in bodies if isinstance(b, Sealing)}
            seals = tuple(self._seals[id] for id in ids)
        return Mandate(
            job=job,
            seals=seals,
            root=str(project.root),
            object_format="sha256" if project.trees.object_format == "sha256" else "sha1",
            agents={name: Casting.for_agent(agent) for name, agent in settings.agents.items()},
            reviewer=reviewer_of(settings),
            **dict(settings.permissions),
        )
