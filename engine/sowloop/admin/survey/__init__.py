"""Look at a repository, and work out how its tests run. Nothing of the project's is run to find out."""

from sowloop.admin.survey import go, node, other, python, rust
from sowloop.admin.survey.checkout import Checkout, literal
from sowloop.admin.survey.findings import Findings
from sowloop.model.text import some

__all__ = ["Checkout", "Findings", "survey"]

_DOCUMENTS = ("readme", "changelog", "changes", "history", "news", "doc", "docs")


def survey(checkout: Checkout) -> Findings:
    found = Findings()
    for language in (python, node, rust, go):
        language.survey(checkout, found)
    if not found.checks:
        other.survey(checkout, found)
    found.documents += [
        checkout.glob_of(name) for name in checkout.top_level if name.partition(".")[0].lower() in _DOCUMENTS
    ]
    # A workspace has an empty folder for each, so the checkout's copy is lent.
    found.read += [literal(path) for path in checkout.submodules]
    if checkout.shadowed:
        found.notes.append(f"sow/, backlog/ and witnesses/ are sowloop's, so no run sees {some(checkout.shadowed, 3)}.")
    return found
