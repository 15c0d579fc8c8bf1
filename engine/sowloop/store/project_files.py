"""Read the terms and the backlog from a working tree or a remote branch, and write their JSON Schemas."""

import json
import os
import re
from collections.abc import Callable, Mapping
from functools import partial
from pathlib import Path
from typing import Any

from msgspec.structs import replace
from pydantic.json_schema import GenerateJsonSchema, JsonSchemaValue
from pydantic_core.core_schema import TupleSchema

from sowloop.core.encoding import digest
from sowloop.core.errors import BadEvidence, InvalidFile, Problem
from sowloop.core.records.warrant import Warrant
from sowloop.core.state.authority import as_sealed
from sowloop.core.state.project_files import F, ParsedFile, ProjectFiles
from sowloop.core.terms.config import ConfigModel, problem_at
from sowloop.core.terms.document import FRONT_MATTER, MARKDOWN, MAX_BYTES, decode
from sowloop.core.terms.ontology import OntologyFile
from sowloop.core.terms.restrictions import RestrictionLinter
from sowloop.core.terms.schema import Item, Sow
from sowloop.core.text import one_line
from sowloop.settings import Settings
from sowloop.store.project import Project
from sowloop.store.restrictions import restriction_linter
from sowloop.store.trees import EXECUTABLE, FILE
from sowloop.store.upstream import upstream_of

EXTENSIONS = (".yaml", ".yml")
ITEM_EXTENSIONS = (*EXTENSIONS, *MARKDOWN)
SEAL = ".seal"
HIDDEN = "sow/hidden"
MAX_HIDDEN = 64 * 1024 * 1024

_KEY = re.compile(r"""^([ \t-]*)\{?["']?(\w[\w-]{0,40})["']? ?:""", re.MULTILINE)
# Each is one typo away from a key of an item, and is far more likely to be meant as it stands.
_ORDINARY_WORDS = {"show", "slow", "row", "low", "now", "how", "tasks", "ask", "mask", "check", "titles"}

FILE_KINDS: dict[str, tuple[type[ConfigModel], str]] = {
    "sow": (Sow, "sow"),
    "item": (Item, "backlog"),
    "ontology": (OntologyFile, "sow/ontology"),
    "settings": (Settings, "."),
}
"""Each kind of file: its model, and its folder."""

Folder = dict[str, Callable[[], bytes]]
"""The files of one folder, by name, each with a way to read it."""


def current_project_files(
    project: Project, settings: Settings, *, fetch: bool = True, known: ProjectFiles | None = None
) -> ProjectFiles:
    """Return the files that work runs under. With a remote `branch`, tracked ones come from its tip."""
    upstream = upstream_of(project.git, settings.branch)
    if upstream is None:
        return read_project_files(project.root, known=known)
    if fetch:
        upstream.fetch(project.git)
    tip = project.base(settings.branch).commit
    return read_project_files(project.root, partial(_at_tip, project, tip), known)


def read_project_files(
    root: Path, folder_at: Callable[[str], Folder] | None = None, known: ProjectFiles | None = None
) -> ProjectFiles:
    """Read every SOW, item and ontology file. An invalid file is returned with its problems.

    `folder_at` gives a folder's files, if they don't come from the working tree. A file that is unchanged since `known`
    is not parsed again.
    """
    folder_at = folder_at or (lambda path: on_disk(root / path))
    known = known or ProjectFiles({}, {})
    linter = restriction_linter(root)
    sows = _read_folder(Sow, "sow", folder_at("sow"), known.sows, linter)
    named = {name for source in sows.values() if source.form for name in source.form.hidden}
    return ProjectFiles(
        sows=sows,
        items=_read_folder(Item, "backlog", folder_at("backlog"), known.items, linter),
        ontology=_read_folder(OntologyFile, "sow/ontology", folder_at("sow/ontology"), known.ontology, linter),
        hidden={name: digest(data) for name in named if (data := read_hidden(root, name)) is not None},
    )


def _at_tip(project: Project, tip: str, where: str) -> Folder:
    """Return a folder as the tip has it, with the working tree's untracked files."""
    tracked = set(project.git.fields("ls-files", "-z", "--", f"{where}/"))
    folder = {name: read for name, read in on_disk(project.root / where).items() if f"{where}/{name}" not in tracked}
    return folder | in_commit(project, tip, where)


def in_commit(project: Project, commit: str, where: str) -> Folder:
    """Return the regular files of the folder `where`, as a commit has them."""
    rows = (row.partition("\t") for row in project.git.fields("ls-tree", "-z", "-l", commit, "--", f"{where}/"))
    listed = [(path.rpartition("/")[2], *about.split()) for about, _, path in rows]
    files = {name: (id, int(size)) for name, mode, _, id, size in listed if mode in (FILE, EXECUTABLE)}
    small = [id for id, size in files.values() if size <= MAX_BYTES]
    contents = dict(zip(small, project.trees.contents(small), strict=True))
    too_large = bytes(MAX_BYTES + 1)  # refused by its size, without being read
    return {name: partial(bytes, contents.get(id, too_large)) for name, (id, _) in files.items()}


def on_disk(folder: Path) -> Folder:
    """Return the regular files of a folder on disk, which need not exist."""

    def reader(path: str) -> Callable[[], bytes]:
        def read() -> bytes:
            with open(path, "rb") as file:
                return file.read(min(os.fstat(file.fileno()).st_size, MAX_BYTES) + 1)

        return read

    if not folder.is_dir():
        return {}
    with os.scandir(folder) as entries:
        # Not links: anyone may add an item, and one that points at a secret would be quoted in an error.
        return {entry.name: reader(entry.path) for entry in entries if entry.is_file(follow_symlinks=False)}


def read_hidden(root: Path, name: str) -> bytes | None:
    """Return a file of `sow/hidden/` as it is sealed, or None if it is missing or too large."""
    path = root / HIDDEN / name
    if not path.is_file() or path.stat().st_size > MAX_HIDDEN:
        return None
    return as_sealed(path.read_bytes())


def _read_folder(
    kind: type[F], where: str, folder: Folder, known: Mapping[str, ParsedFile[F]], linter: RestrictionLinter
) -> dict[str, ParsedFile[F]]:
    sources: dict[str, ParsedFile[F]] = {}
    for filename in sorted(folder):
        stem, extension = os.path.splitext(filename)
        if extension.lower() not in (ITEM_EXTENSIONS if kind is Item else EXTENSIONS) or stem.startswith("."):
            continue
        name = one_line(stem)
        path = f"{where}/{name}{extension}"
        try:
            source = _read_file(kind, path, folder[filename](), _warrants(folder, where, stem), known.get(name))
            if kind is Item and not (source.form or source.warrants or _meant_as_item(source)):
                continue
            if (
                not source.form
                and source.text
                and extension.lower() in MARKDOWN
                and not FRONT_MATTER.match(source.text)
            ):
                raise InvalidFile(Problem(path, 1, "an item starts with its keys, between two lines of just `---`"))
            if source.form and not _closed(source):
                problems = [problem_at(source.document(), *fault) for fault in linter.faults(source.form)]
                if problems:
                    raise InvalidFile(*problems)
            if name != stem:
                raise InvalidFile(Problem(path, 1, "the file's name holds an unprintable character; rename it"))
            if name in sources:
                raise InvalidFile(Problem(path, 1, f"{sources[name].path} has the same name; keep one of the two"))
        except FileNotFoundError:
            continue  # it was deleted after the folder was listed
        except OSError as error:
            problem = Problem(path, 1, f"the file can't be read: {error.strerror}")
            source = ParsedFile(path=path, text="", digest=digest(b""), problems=(problem,))
        except InvalidFile as error:
            source = replace(source, form=None, problems=error.problems)
        sources[name] = source
    return sources


def _read_file(
    kind: type[F], path: str, data: bytes, warrants: tuple[Warrant, ...], last: ParsedFile[F] | None
) -> ParsedFile[F]:
    if last and last.form and (last.path, last.text.encode(), last.warrants) == (path, data, warrants):
        return last
    source = ParsedFile.of(kind, path, data, warrants, strict=True)
    if source.form or kind is not Item:
        return source
    lenient = ParsedFile.of(kind, path, data, warrants)
    return lenient if _closed(lenient) else source


def _closed(source: ParsedFile[ConfigModel]) -> bool:
    """Say whether this is a done or dropped item, to which the strict reading no longer applies."""
    return isinstance(source.form, Item) and source.form.status != "open"


def _meant_as_item(source: ParsedFile[ConfigModel]) -> bool:
    """Say whether an invalid file of the backlog is a mistyped item, and not a note or another tool's file."""
    text = source.text
    markdown = source.path.lower().endswith(MARKDOWN)
    if markdown:
        if not text.lstrip().startswith("---"):  # a fence may stand before that, or a word processor's dash for it
            return bool(re.match(r"(?:\s*(?:```.*|[-+\u2013\u2014]+)\n){0,2}\s*sow *[:=]", text))
        front = FRONT_MATTER.match(text)
        text = front[1] if front else text
    found = _KEY.findall(text)
    keys = {key.lower() for indent, key in found if len(indent) <= len(found[0][0])}
    # Pages of a site and tasks of other tools have a title too.
    telling = ("sow", "task", "checks", "validation", "new_tests", *(() if markdown else ("title",)))
    if any(_within_one_typo(key, name) for key in keys - _ORDINARY_WORDS for name in telling):
        return True
    return keys <= set(Item.model_fields) and not (markdown and source.name.lower() in ("readme", "index"))


def _within_one_typo(word: str, name: str) -> bool:
    """Say whether two words are the same but for one added, dropped or changed letter, or the letters' order."""
    if len(word) == len(name):
        return sorted(word) == sorted(name) or sum(a != b for a, b in zip(word, name, strict=True)) == 1
    shorter, longer = sorted((word, name), key=len)
    return any(longer[:at] + longer[at + 1 :] == shorter for at in range(len(longer)))


def _warrants(folder: Folder, where: str, stem: str) -> tuple[Warrant, ...]:
    if stem + SEAL not in folder:
        return ()
    try:
        return tuple(Warrant.parse_all(decode(f"{where}/{stem}{SEAL}", folder[stem + SEAL]())))
    except (BadEvidence, InvalidFile):
        return ()  # a seal that can't be read is no seal, and signing again replaces it


class _EditorSchema(GenerateJsonSchema):
    """A schema generator that allows a single value in place of a list, as the files do."""

    def tuple_schema(self, schema: TupleSchema) -> JsonSchemaValue:
        several = super().tuple_schema(schema)
        return {"anyOf": [several, several["items"]]} if "items" in several else several

    def field_title_should_be_set(self, schema: Any) -> bool:
        return False


def schema(kind: str) -> dict[str, Any]:
    """Return the JSON Schema of a kind of file: sow, item, ontology or settings."""
    generated = FILE_KINDS[kind][0].model_json_schema(schema_generator=_EditorSchema)
    return {"$schema": GenerateJsonSchema.schema_dialect, **generated}


def schema_comment(project: Project, kind: str) -> str:
    """Write a kind's schema beside the terms, and return the line that points an editor at it."""
    path = project.root / f"sow/schemas/{kind}.json"
    path.parent.mkdir(parents=True, exist_ok=True)
    (path.parent / ".gitignore").write_text("*\n")
    path.write_text(json.dumps(schema(kind), indent=2) + "\n")
    return f"# yaml-language-server: $schema={os.path.relpath(path, project.root / FILE_KINDS[kind][1])}\n"
