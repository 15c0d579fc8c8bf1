"""An engine that lies about a stack, a plan or a rebuild is found out."""

from audit.forge import Forge, with_evidence
from sowloop.core.records.kinds import Decision, Stacked, Supplied, WorkOrder

OTHER = "0" * 64


def test_each_lie_about_what_work_stands_on_or_what_it_took(loop, tmp_path):
    loop.sow(budget={"attempts": 1, "stack": 2})
    loop.task("a")
    loop.task("b", after=["a"])
    loop.task("c", after=["b"])
    loop.run("tick")
    loop.run("approve", "--all")
    forge, (a, b) = Forge(loop, tmp_path / "forged"), loop.entries(WorkOrder)
    loop.run("tick")
    whole, start, third = list(forge.lines), b.body.start, loop.orders()[-1].start

    def after(entry, *bodies):
        forge.lines = whole[: entry.place.index + 1]
        return [forge.add(body) for body in bodies]

    after(b, loop.entries(Decision)[1].body)
    forge.finds("decision", "built on a proposal of a that has not been approved")

    after(a, start.replace(base=start.base.replace(stack=(Stacked(item="a", proposal=OTHER),))))
    forge.finds("authority", "no open proposal")

    for name in (third.terms.item_text, start.base.patch):
        forge.log.blobs.put(loop.project.blobs.get(name))
    after(b, third.replace(base=start.base.replace(stack=(*start.base.stack, Stacked(item="b", proposal=b.id)))))
    forge.finds("budget", "more than the 2 that the SOW allows")

    patch = b.body.evidence.change.patch
    after(a, start.replace(supplied=Supplied(patch=patch, rebuilds=a.id)))
    forge.finds("budget", "has not been sent back")

    [free] = after(a, start.replace(supplied=Supplied(patch=patch)))
    forge.add(b.body.replace(run=free.id, start=free.body))
    forge.finds("budget", "an agent worked")

    [begun] = after(a, start)
    forge.add(with_evidence(b.body, parts=("a",)).replace(run=begun.id))
    forge.finds("verdict", "parts that no approved plan")
