"""Load what a witness names by digest: its terms, its reports and its trees."""

from collections.abc import Callable
from datetime import datetime
from functools import lru_cache, partial

from msgspec.structs import replace

from sowloop.core.errors import BadEvidence
from sowloop.core.records.evidence import Change, Evidence, Report
from sowloop.core.records.keyring import Keyring
from sowloop.core.records.kinds import Base, Terms
from sowloop.core.records.warrant import Seal, Warrant
from sowloop.core.rules.observation import Observe, recorded
from sowloop.core.state.authority import Authority, Sealed
from sowloop.core.state.project_files import F, ParsedFile, ProjectFiles
from sowloop.core.terms.contract import RULES, Contract
from sowloop.core.terms.ontology import Ontology, OntologyFile
from sowloop.core.terms.schema import Item, Sow
from sowloop.core.text import abbreviate
from sowloop.store.blobs import Blobs
from sowloop.store.trees import Trees

Pairs = tuple[tuple[str, str], ...]


class WitnessLoader:
    """A reader of one blob store, which caches what it has parsed."""

    def __init__(self, blobs: Blobs, load: Callable[[str], bytes] | None = None) -> None:
        """Read from `blobs`, through `load` if it is given."""
        self.blobs = blobs
        self._load = load or blobs.get
        self._authority = lru_cache(maxsize=32)(self._authority_of)
        self.ontology = lru_cache(maxsize=4)(self._ontology)
        self.report = lru_cache(maxsize=16)(self._report)
        self.contract = lru_cache(maxsize=128)(self._contract)
        self._sow = lru_cache(maxsize=32)(partial(self._source, Sow))
        self._item = lru_cache(maxsize=128)(partial(self._source, Item))
        self._ontology_file = lru_cache(maxsize=256)(partial(self._source, OntologyFile))

    def sow(self, terms: Terms) -> ParsedFile[Sow]:
        """Return the SOW as it was when the work ran."""
        return self._sow(f"sow/{terms.sow}.yaml", terms.sow_text)

    def item(self, terms: Terms) -> ParsedFile[Item]:
        """Return the item as it was when the work ran."""
        return self._item(f"backlog/{terms.item}.yaml", terms.item_text)

    def authorise(self, terms: Terms, seals: tuple[str, ...], keyring: Keyring, now: datetime) -> Contract:
        """Return the contract, if these verified seals give exactly these terms. Raises BadEvidence or Refused."""
        authority = self._authority(terms.sow, terms.sow_text, terms.hidden, terms.ontology, seals, keyring)
        item = _beside(self.item(terms), seals) if terms.item_seal else self.item(terms)
        authorised = authority.authorise(item, now)
        if authorised.terms != terms:
            wrong = [name for name, value in terms.whole().items() if value != authorised.terms.whole()[name]]
            raise BadEvidence("authority", f"the seals in force give other terms than it names: {abbreviate(wrong)}")
        return authorised.contract

    def observed(self, evidence: Evidence) -> Observe:
        """Return a function that gives the recorded result of each run, for the verdict rules to call."""
        return recorded(evidence.runs, self.report)

    def base(self, trees: Trees, base: Base) -> str:
        """Rebuild a base's tree from its commit and any stacked proposals, trusting no cache. Raises BadEvidence."""
        tree = trees.without_governed(base.commit)
        if base.patch:
            tree = trees.apply(tree, self.blobs.get(base.patch))
            if tree != base.tree:
                raise BadEvidence("blob", f"its stack gives tree {tree}, and the witness names {base.tree}")
        return tree

    def deliverable(self, trees: Trees, base: Base, change: Change) -> str:
        """Rebuild the deliverable's tree from its base and patch, trusting no cache. Raises BadEvidence."""
        start = self.base(trees, base)
        tree = trees.apply(start, self.blobs.get(change.patch))
        if tree != change.tree:
            raise BadEvidence("blob", f"the patch gives tree {tree}, and the witness names {change.tree}")
        unlisted = set(trees.changed(start, tree)).symmetric_difference(change.changed)
        if unlisted:
            raise BadEvidence("scope", f"its patch and its changed paths disagree about {abbreviate(sorted(unlisted))}")
        return tree

    def _authority_of(
        self, sow: str, text: str, hidden: Pairs, ontology: Pairs, seals: tuple[str, ...], keyring: Keyring
    ) -> Authority:
        files = [_beside(self._ontology_file(*file), seals) for file in ontology]
        sows = {sow: _beside(self._sow(f"sow/{sow}.yaml", text), seals)}
        project_files = ProjectFiles(sows, {}, {file.name: file for file in files}, dict(hidden))
        in_force = (Sealed.by(Warrant.parse(seal)) for seal in seals)
        by_file = {sealed.seal.file: sealed for sealed in in_force}
        return Authority(project_files, by_file, keyring, self.ontology(ontology))

    def _contract(self, terms: Terms, rules: int = RULES) -> Contract:
        """Return the contract as it was, under this version of the rules. Raises BadEvidence or InvalidFile."""
        sow, item = self.sow(terms).valid(), self.item(terms).valid()
        return Contract(sow, item, terms.item_seal is not None, self.ontology(terms.ontology), rules)

    def _source(self, kind: type[F], path: str, text: str) -> ParsedFile[F]:
        return ParsedFile.of(kind, path, self._load(text))

    def _ontology(self, files: Pairs) -> Ontology:
        return Ontology.join({path: self._ontology_file(path, text).text for path, text in files})

    def _report(self, name: str) -> Report:
        data = self._load(name)
        try:
            return Report.decode(data)
        except BadEvidence as fault:
            raise BadEvidence("upgrade" if fault.code == "upgrade" else "checks", f"report {name}: {fault}") from None


def _beside(source: ParsedFile[F], seals: tuple[str, ...]) -> ParsedFile[F]:
    """Return the file as if its seal file lay beside it."""
    warrants = (warrant for warrant in map(Warrant.parse, seals) if warrant.subject(Seal).file == source.file)
    return replace(source, warrants=tuple(warrants))
