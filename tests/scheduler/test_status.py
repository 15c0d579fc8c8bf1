import copy
import re
import subprocess
import sys
from pathlib import Path

from agents.scripted import ScriptedModel, call
from world import outbox


def test_it_fits_a_screen_and_puts_what_needs_a_person_first(loop):
    loop.task("made")
    loop.run("tick")
    loop.task("asks")
    loop.attempt(outbox(escalate="Which \x1b[2J one?"))
    for number in range(30):
        loop.task(f"lost-{number}", sow="nowhere")
        loop.task(f"next-{number}")
    screen = loop.run("status").out
    assert len(screen.splitlines()) <= 24
    assert "2 work orders: 1 accepted, 1 left to you" in screen
    assert re.search(r"Needs you\n  asks +parked +question .*Which \\x1b\[2J one\?", screen)
    assert "next-29" in loop.run("status", "--all").out
    assert loop.run("status", "--json", "--since", "1ms").json["recent"]["work_orders"] == 0
    assert "a duration" in loop.run("status", "--since", "yesterday", code=2).err


def test_the_manuals_backup_restores(loop):
    loop.task("a")
    loop.run("tick")
    page = (Path(__file__).parents[2] / "docs/operating.md").read_text().partition("## Back up and restore")[2]
    back_up, restore = re.findall(r"```sh\n(.*?)```", page, re.DOTALL)
    for script, folder in ((back_up, loop.root), (restore, loop.folder)):
        script = script.replace("~/.ssh/id_ed25519", str(loop.owner))
        shim = f'sowloop() {{ "{sys.executable}" -m sowloop "$@"; }}\n'
        subprocess.run(["sh", "-ec", shim + script], cwd=folder, check=True)
    restored = copy.copy(loop)
    restored.root = loop.folder / "project"
    restored.git("config", "user.name", "Owner")
    restored.git("config", "user.email", "owner@example.org")
    restored.run("approve", "a")
    restored.run("audit")


def test_an_items_cost_outlasts_a_retry_and_counts_what_was_rejected_or_declined(world):
    def spent():
        return world.status()["cost_usd"], world.status()["wasted_usd"]

    world.sow(budget={"attempts": 2, "turns": 1})
    writes = [call("write_file", path="src/greeting.txt", content=f"h{vowel}llo\n") for vowel in "uee"]
    with ScriptedModel(*writes) as model:
        world.agent(api="openai", base_url=model.url, model="scripted", price={"input": 1000, "output": 0})
        world.run("tick")
        assert spent() == (0.2, 0.1)
        world.run("decline", "spell", "--reason", "Once more.")
        world.run("retry", "spell")
        world.run("tick")
    world.run("approve", "spell")
    assert spent() == (0.3, 0.2)
    assert re.search(r"spell +done .*\$0\.30 \(\$0\.20 for nothing\)", world.run("status", "--all").out)
