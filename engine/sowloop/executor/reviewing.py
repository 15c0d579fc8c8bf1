"""Turn what a reviewing agent left into its `Review`. It can only lower a verdict, so any doubt is an objection."""

from sowloop.agents.assignment import AgentResult
from sowloop.agents.outbox import Outbox
from sowloop.core.records.evidence import Change, Review
from sowloop.workspace.environment import RunEnvironment


def review_from(environment: RunEnvironment, deliverable: str, result: AgentResult, left: Change) -> Review:
    """Return the reviewer's opinion, with any tests that it wrote to back an objection. `left` is its workspace."""
    contract, trees, conduct = environment.contract, environment.trees, result.conduct
    outbox = Outbox(result.outbox)
    review = Review(approves=False, usage=conduct.usage, trace=conduct.trace)
    objection = outbox.objection or outbox.escalation
    if conduct.halt or not (objection or (outbox.approval and conduct.stop == "finished" and not conduct.asked)):
        why = conduct.message if conduct.halt or conduct.asked else "it gave no opinion"
        ended = f" ({conduct.stop})" if conduct.stop not in (None, "finished") else ""
        return review.replace(message=f"no review: {why}{ended}")
    if not objection:
        return review.replace(approves=True, message=outbox.approval)
    written = (path for path in trees.changed(deliverable, left.tree) if path in trees.files(left.tree))
    allowed = (path for path in written if contract.writable(path) and path not in (*left.barred, *contract.files))
    paths = tuple(filter(contract.is_test, allowed)) if contract.test_runners else ()
    patch = (
        environment.blobs.put(trees.patch(deliverable, trees.graft(deliverable, left.tree, paths))) if paths else None
    )
    return review.replace(message=objection, paths=paths, tests=patch)
