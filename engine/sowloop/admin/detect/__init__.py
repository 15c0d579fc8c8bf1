"""Work out how a repository's tests run, without running any of its code.

Each language has a module with a `detect` function, which picks its commands from a `Survey` of the
project's CI and adds checks to a `Detected`.
"""

from collections import Counter
from pathlib import PurePosixPath

from sowloop.admin.checkout import Checkout, literal
from sowloop.admin.ci import Survey
from sowloop.admin.detect import go, jvm, leftovers, node, other, python, rust, scripts
from sowloop.admin.detect.found import Detected
from sowloop.core.globs import matches
from sowloop.core.text import abbreviate

__all__ = ["Detected", "detect"]

_DOCUMENTS = ("readme", "changelog", "changes", "history", "news", "doc", "docs")
_TEXT = (".md", ".markdown", ".rst", ".adoc", ".txt")


def detect(checkout: Checkout, *, with_setup: bool = True) -> Detected:
    """Return the checks, services, scope and grants for a first SOW, and a `setup` if that is wanted."""
    found, survey = Detected(with_setup), Survey.of(checkout)
    for language in (python, node, rust, go, jvm):
        language.detect(checkout, survey, found)
    if not found.suites:
        other.detect(checkout, survey, found)
    leftovers.note(checkout, survey, found)
    named = (name for name in checkout.top_level if name.partition(".")[0].lower() in _DOCUMENTS)
    found.documents += [checkout.glob_of(name) for name in named if ".config." not in name]
    found.prose = _prose(checkout, found)
    found.protect = _protections(checkout, found)
    # A workspace has only an empty folder for a submodule, so runs read the checkout's copy.
    found.read += [literal(path) for path in checkout.submodules]
    if checkout.shadowed:
        found.notes.append(
            f"sow/, backlog/ and witnesses/ are sowloop's, so no run sees {abbreviate(checkout.shadowed, 3)}."
        )
    return found


def _prose(checkout: Checkout, found: Detected) -> list[str]:
    """Return globs of the documents that are text. A script among them, such as docs/conf.py, still needs a check."""
    documents, code = tuple(found.documents), (*found.sources, *found.tests)
    globs = []
    for path in (path for path in checkout.tracked if matches(documents, path) and not matches(code, path)):
        top, suffix = path.partition("/")[0], PurePosixPath(path).suffix
        if suffix.lower() in _TEXT or (path == top and not suffix):
            globs.append(literal(path) if path == top else f"{literal(top)}/**/*{suffix}")
    return list(dict.fromkeys(globs))


def _protections(checkout: Checkout, found: Detected) -> list[str]:
    """Return what keeps work from changing what a check runs, less the files that it couldn't write anyway."""
    patterns = tuple(glob for glob in found.protect if glob.startswith("**/"))
    writable = (*found.sources, *found.tests, *found.documents)
    files = [path for path in checkout.tracked if literal(path) in found.protect] + scripts.settings(checkout)
    exposed = [path for path in dict.fromkeys(files) if matches(writable, path) and not matches(patterns, path)]
    names = Counter(path.rpartition("/")[2] for path in exposed)
    common = tuple(f"**/{literal(name)}" for name, number in names.items() if number > 3)
    return [*patterns, *common, *(literal(path) for path in exposed if not matches(common, path))]
