"""Append to the log: sign records with the engine's key, have owners sign warrants, and log new seals."""

from collections.abc import Iterator

from sowloop.core.crypto.keys import Signer
from sowloop.core.crypto.note import Checkpoint
from sowloop.core.encoding import digest
from sowloop.core.errors import BadEvidence, Denied, MachineFault
from sowloop.core.records.entry import Entry, Place
from sowloop.core.records.keyring import Keyring
from sowloop.core.records.kinds import Body, Genesis, Keys, Sealing
from sowloop.core.records.warrant import Subject, Warrant, draft
from sowloop.core.state.authority import Authority, Sealed, unlogged
from sowloop.core.state.project_files import ProjectFiles
from sowloop.log import spare
from sowloop.log.index import LogIndex
from sowloop.log.location import Location, record_location, recorded_location, signs_here
from sowloop.log.published import published_checkpoint, published_ref
from sowloop.store.clock import Clock, now
from sowloop.store.files import add_lines, write_durably
from sowloop.store.project import Project
from sowloop.store.project_files import HIDDEN, read_hidden
from sowloop.store.ssh import OwnerKey, verify_with_ssh_keygen


class LogWriter:
    """The only way to append a record. It signs each one, and commits it with a new checkpoint."""

    def __init__(self, index: LogIndex, clock: Clock = now) -> None:
        self.index = index
        self.project = index.project
        self.clock = clock

    @property
    def able(self) -> bool:
        """Whether this repository signs the log, and has an engine key."""
        return self.project.engine_key.exists() and signs_here(self.project)

    def append(self, body: Body, signer: Signer | None = None) -> Entry:
        """Sign and append a record. If it can't follow those before it, raise BadEvidence and write nothing."""
        log = self.project.log
        with self.index as index:
            signer = signer or self.signer()
            origin = Warrant.parse(body.warrant).claim.origin if isinstance(body, Genesis) else index.keyring.origin
            place = Place(origin=origin, index=index.size, root=index.chain.tree.root.hex(), time=self.clock())
            entry = Entry.sign(place, body, signer)
            with index.admitting(entry) as line:
                checkpoint = Checkpoint.sign(origin, index.size, index.chain.tree.root, signer)
                log.write_line(line)
                write_durably(log.checkpoint_file, checkpoint)
                if isinstance(body, Genesis | Keys):
                    write_durably(log.engine_pem, signer.public.pem.encode())
                spare.follow(log, self.project.spare_log, line, checkpoint)
        return entry

    def signer(self) -> Signer:
        """Return the engine's key. Raises MachineFault if it is lost, or if signing here would fork the log."""
        self.require_signing_location()
        signer = self.held_key()
        if signer is None:
            problem = f"{self.project.engine_key} is missing, or is not the key of this log"
            raise MachineFault(f"{problem}; an owner can run `sowloop keys rotate`")
        return signer

    def held_key(self) -> Signer | None:
        """Return the engine's key, if this repository holds the one that the log has in force."""
        in_force = self.index.keyring.engine_key
        try:
            signer = Signer.from_pem(self.project.engine_key.read_text(errors="replace"))
        except (FileNotFoundError, BadEvidence):
            return None
        return signer if signer.public == in_force else None

    def require_signing_location(self) -> None:
        """Raise MachineFault in a clone or a copy of the repository that signs the log."""
        project = self.project
        recorded = recorded_location(project)
        if recorded == Location.of(project):
            return
        with self.index as index:
            origin = index.keyring.origin
        if not signs_here(project):
            where = f"{recorded.path} on {recorded.host}" if recorded else "another repository"
            raise MachineFault(
                f"the log {origin} is signed by {where}, and signing here too would fork it. To decide from here, add"
                " `--push` to approve, decline or retry; or add `--out FILE`, and then use `--from FILE` there."
                " If that repository has stopped for good, run `sowloop keys take-over`"
            )
        self.move_here()

    def move_here(self) -> None:
        """Make this repository the one that signs. Raises MachineFault if more of the log was published than it has."""
        with self.index as index:
            ref = published_ref(self.project)
            published = published_checkpoint(self.project, ref)
            if published and published.origin == index.keyring.origin and published.size > index.size:
                raise MachineFault(
                    f"{ref} has {published.size} records and witnesses/ only {index.size}, so signing would fork the"
                    f" log; first run `git restore --overlay --source {ref} witnesses`"
                )
            record_location(self.project)


def require_owner(key: OwnerKey, keyring: Keyring) -> None:
    """Raise Denied unless the key is an owner's. Call it before a passphrase is typed or a check is run."""
    public = key.public
    if str(public) not in keyring.owners:
        raise Denied(f"{key.source} ({public.fingerprint}) is not an owner's key; name one with --key")


def issue(key: OwnerKey, origin: str, subject: Subject, previous: str | None = None) -> Warrant:
    """Have an owner sign a warrant for the log called `origin`."""
    return key.sign(draft(origin, subject, previous, now()))


def authority_over(project_files: ProjectFiles, index: LogIndex) -> Authority:
    """Return what is in force, counting seals that were made elsewhere and are not logged yet."""
    with index:
        seals = dict(index.state.seals)
        for file, warrant in _unlogged(project_files, index):
            seals[file] = Sealed.following(seals.get(file), warrant, index.size)
        return Authority(project_files, seals, index.keyring)


def log_seals(project_files: ProjectFiles, writer: LogWriter) -> None:
    """Append a record for each valid seal in the files that the log lacks."""
    with writer.index as index:
        for _, warrant in list(_unlogged(project_files, index)):
            writer.append(Sealing(warrant=warrant.text))


def restore_hidden(project_files: ProjectFiles, index: LogIndex) -> list[str]:
    """Keep a copy of each sealed hidden file, put back those that are gone, and return their names."""
    project = index.project
    restored = []
    with index:
        seals = [index.state.seals.get(source.file) for source in project_files.sows.values()]
    for name, sealed in (pair for seal in filter(None, seals) for pair in seal.seal.hidden.items()):
        path = project.root / HIDDEN / name
        if sealed not in project.blobs:
            content = read_hidden(project.root, name)
            if content is not None and digest(content) == sealed:
                project.blobs.put(content)
        elif not path.exists() and ".." not in path.parts:
            write_durably(path, project.blobs.get(sealed))
            restored.append(name)
    ignore_hidden(project)
    return restored


def ignore_hidden(project: Project) -> None:
    """Give `sow/hidden/` an ignore rule of its own, which goes wherever the folder is copied."""
    if (project.root / HIDDEN).is_dir():
        add_lines(project.root / HIDDEN / ".gitignore", "*")


def _unlogged(project_files: ProjectFiles, index: LogIndex) -> Iterator[tuple[str, Warrant]]:
    for source in project_files.sources:
        if source.warrants:
            last = index.state.seals.get(source.file)
            for warrant in unlogged(source.file, source.warrants, last, index.keyring, verify_with_ssh_keygen):
                yield source.file, warrant
