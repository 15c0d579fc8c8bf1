"""Which proposals of the queue depend on each other, and which conflict."""

from contextlib import closing

from sowloop.log.index import LogIndex
from sowloop.review.queue import queue
from sowloop.review.relations import Relations
from world import MAKE


def test_two_edits_of_one_line_conflict_unless_one_is_built_on_the_other_and_added_prose_never_does(loop):
    loop.sow(scope={"write": ["src/**", "README.md"], "prose": ["README.md"]})
    for name, after in {"a": [], "above": ["a"], "rival": [], "apart": []}.items():
        loop.task(name, after=after)
    edit = "[ $SOWLOOP_ITEM = apart ] || echo $SOWLOOP_ITEM > src/greeting.txt"
    loop.attempt(f"{MAKE}; echo $SOWLOOP_ITEM >> README.md; {edit}")
    with closing(LogIndex(loop.project)) as index:
        relations, ids = Relations(index), {each.order.item: each.id for each in queue(index)}
        below = {name: [each.item for each in relations.stacked_on(id)] for name, id in ids.items()}
        rivals = {name: [each.item for each in relations.conflicts_with(id)] for name, id in ids.items()}
    assert below == {"a": [], "above": ["a"], "rival": [], "apart": []}
    assert (rivals["a"], rivals["apart"], rivals["rival"][0]) == (["rival"], [], "a")
    assert "a" not in rivals["above"]
