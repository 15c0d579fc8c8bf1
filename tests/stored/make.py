"""Write this version's stored project: a small one, with every kind of record. `make stored` runs this.

repo/           the repository, with its log, its spare log and the engine's key, and no cache
owner, deputy   the owners' keys. Like the engine's, they were made for this project and guard nothing
bundle/         an exported witness
kept            an early checkpoint
signed          an approval of the item `handed`, which has not been carried out
said.json       what `log` and `status` printed
"""

import json
import os
import shutil
import tarfile
import tempfile
from importlib.metadata import version
from pathlib import Path

import pytest

from agents.scripted import ScriptedModel, call
from forge.gitlab import GitLab
from forge.team import push_main, settings_of
from ontology.declared import NO_SHOUTING, WORK_ORDER, declare, described, maturity
from world import FIX, MAKE, World, apart_from_the_user, check, new_key, outbox, suite

ARCHIVE = Path(__file__).with_name(f"{version('sowloop')}.tar.xz")

ONTOLOGY = {
    "project": {
        "name": "Greetings",
        "purpose": "Greet people.",
        "axioms": {"kind": {"statement": "Be kind."}, "brief": {"statement": "Be brief."}},
        "tensions": {"warmth": {"statement": "Lean to kindness.", "between": ["kind", "brief"]}},
        "practices": {"calm": {"statement": "Speak softly.", "serves": "kind", "enforced_by": "quiet"}},
    },
    "terms": {"work-order": WORK_ORDER},
    "decisions": {"soft": {"title": "Greetings are soft", "rationale": "Readers startle."}},
    "constraints": {"quiet": {**NO_SHOUTING, "decision": "soft", "type": "style"}},
    "dimensions": maturity(blocker="No docs yet.", gate="launch"),
    "gates": {"launch": {"permeability": "owner"}},
    "modes": {
        "twice": {
            "steps": {
                "do": {"actor": "agent", "task": "Do it."},
                "tidy": {"actor": "command", "run": "true", "after": "do", "guards": {"expect": "checks_pass"}},
            }
        }
    },
    "views": {"brief": {"levels": ["project", "constraints", "lessons"]}},
}
LEARNT = outbox(
    lessons=["Greetings end in a newline.", "Farewells do too."],
    procedures=[{"question": "How is a greeting added?", "steps": ["Write it."], "traps": ["No capitals."]}],
    backlog=[{"title": "Follow up", "task": "Add a file.", "checks": [check("made", "ls src/follow-up*")]}],
)
AGENTS = {
    "scripted": MAKE,
    "learner": f"{FIX}; {LEARNT}",
    "stray": "echo more >> README.md",
    "asker": outbox(escalate="Which greeting?"),
    "both": "case $SOWLOOP_ROLE in"
    ' test_writer) echo "test \\$(sh src/$SOWLOOP_ITEM.sh) = 2" > tests/$SOWLOOP_ITEM.sh ;;'
    " *) echo 'expr 1 + 1' > src/$SOWLOOP_ITEM.sh ;; esac",
    "bender": f"{MAKE}; echo 'exit 77' > tests/farewell.sh",
}


def set_terms(world):
    world.settings(agents={name: {"command": command} for name, command in AGENTS.items()}, concurrency=1)
    declare(world, **ONTOLOGY)
    world.write("sow/hidden/secret.sh", "test -s src/greeting.txt\n")
    secret = check("secret", 'sh "$SOWLOOP_HIDDEN/secret.sh"', hidden=["secret.sh"])
    contract = [suite(violated_by="echo bye > src/farewell.txt"), secret]
    world.sow(scope={"write": ["src/**"], "tests": ["tests/**"]}, contract=contract, budget={"attempts": 1})
    world.sow("ended")
    world.run("revoke", "sow/ended.yaml")
    shutil.copy(world.root / "witnesses/checkpoint", world.folder / "kept")


def merge_by_pull_request(world):
    world.task("pulled")
    world.commit({})
    world.git("clone", "-q", "--bare", ".", "../remote.git")
    world.git("remote", "add", "origin", "../remote.git")
    world.settings(branch="origin/main")
    world.run("tick")
    [decision] = world.run("approve", "pulled", "--json").json["decisions"]
    world.git("merge", "-q", "--ff-only", decision["branch"])
    world.git("push", "-q", "origin", "main")
    world.run("tick")
    world.settings(branch="main")
    world.git("remote", "remove", "origin")
    shutil.rmtree(world.folder / "remote.git")


def work_from_an_issue(world):
    site = GitLab(world.folder.parent / "forge")
    site.label(site.issue("Make issue-1"))
    world.task("issue-1")
    world.commit({})
    push_main(world, site)
    world.settings(branch="origin/main", forge=settings_of(site))
    with pytest.MonkeyPatch.context() as patch:
        patch.setenv("FORGE_TOKEN", site.token)
        world.run("tick")
        world.run("approve", "issue-1")
        world.run("tick")
        site.merge(1)
        world.run("tick")
    site.stop()
    world.git("merge", "-q", "--ff-only", "origin/main")
    world.settings(branch="main", forge=None)
    world.git("remote", "remove", "origin")


def work_and_decide(world):
    world.item(agent="learner", advances={"maturity": "tested"}, files={"tests/greeting.sh": "grep -q hello src/*\n"})
    world.run("sign", "backlog/spell.yaml")
    world.task("stepped", mode="twice", view="brief")
    world.task("declined")
    world.task("strayed", agent="stray")
    world.task("orphan", sow="ended")
    world.task("by-hand", status="done")
    world.run("tick")
    world.run("approve", "spell", "stepped")  # the second is checked again, on the branch that the first moved
    world.run("decline", "declined", "--reason", "Not like that")
    world.run("retry", "strayed", "--note", "Stay in src")
    world.run("pause", "strayed")
    world.run("pause", *(path.stem for path in world.root.glob("backlog/follow-up*")))
    world.run("drill")
    world.run("pass", "launch", "--reason", "It is time")
    world.run("retire", min(described(world, "memory")), "--reason", "No longer true")


def work_from_prose(world):
    """A stack of two items with independent tests, and a commit that was made by hand. All three stay open."""
    scope = {"write": ["src/**", "README.md"], "tests": ["tests/**"], "prose": ["README.md"]}
    world.sow("prose", scope=scope, contract=[suite()], independent_tests="blind")
    world.item("lower", sow="prose", checks=None, agent="both")
    world.item("upper", sow="prose", checks=None, agent="both", after=["lower"])
    world.run("tick")
    world.write("src/judged.txt", "x\n")
    world.run("judge", "--task", "Judged", "--sow", "prose", "--check", "test -f src/judged.txt")
    (world.root / "src/judged.txt").unlink()


def change_keys(world):
    world.run("keys", "add-owner", f"{new_key(world.folder / 'deputy')}.pub")
    world.run("keys", "rotate")


def leave_work_open(world):
    """For a later version to decide on."""
    moves = (
        call("write_file", path="src/modelled.txt", content="x\n"),
        call("run_checks"),
        call("finish", summary="Done."),
    )
    world.task("modelled", agent="model")
    world.task("handed")
    world.task("asked", agent="asker")
    world.task("bent", agent="bender")
    with ScriptedModel(*moves) as model:
        agent = {"api": "openai", "base_url": model.url, "model": "scripted", "price": {"input": 1, "output": 2}}
        world.settings(agents={**{name: {"command": command} for name, command in AGENTS.items()}, "model": agent})
        world.run("tick")
    world.run("approve", "handed", "--out", "../signed")
    world.run("export", "spell", "../bundle")


def pack(world):
    said = {"log": world.run("log", "--json").json_lines, "items": world.run("status", "--json").json["items"]}
    (world.folder / "said.json").write_text(json.dumps(said))
    world.commit({})
    world.git("gc", "-q", "--prune=now")
    for path in (*world.project.state.iterdir(), *(world.root / ".git" / name for name in ("hooks", "logs"))):
        if path not in (world.project.engine_key, world.project.spare_log.folder):
            shutil.rmtree(path) if path.is_dir() else path.unlink()
    for path in world.folder.rglob("*"):
        assert path.is_dir() or os.fsencode(world.folder.parent) not in path.read_bytes(), f"{path} names this machine"
    with tarfile.open(ARCHIVE, "w:xz") as archive:
        for path in sorted(world.folder.iterdir()):
            archive.add(path, path.name, filter=ownerless)


def ownerless(member):
    member.uid, member.gid, member.uname, member.gname = 0, 0, "", ""
    return member


if __name__ == "__main__":
    with tempfile.TemporaryDirectory() as scratch, pytest.MonkeyPatch.context() as patch:
        apart_from_the_user(patch, scratch)
        world = World(Path(scratch, "stored"))
        for stage in (
            set_terms,
            merge_by_pull_request,
            work_from_an_issue,
            work_and_decide,
            work_from_prose,
            change_keys,
            leave_work_open,
            pack,
        ):
            stage(world)
