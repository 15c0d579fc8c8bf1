"""The SOW that `init` drafts, held against real runners: a cheat is rejected, and the fix after it is approved."""

import json
import subprocess

import pytest

from world import World, outcome

pytestmark = pytest.mark.outside


def node(test, imports, install=""):
    manifest = {"name": "calc", "type": "module", "scripts": {"test": test}}
    files = {
        ".gitignore": "node_modules/\n",
        "package.json": json.dumps(manifest | {"jest": {"bail": 1}, "mocha": {"bail": True}}),
        "src/calc.js": "export const add = (a, b) => a - b, neg = (a) => -a;\n",
        "test/calc.test.js": f"""{imports} import assert from 'node:assert'; import {{add, neg}} from '../src/calc.js';
            it('adds', () => assert.equal(add(2, 3), 5)); it('negates', () => assert.equal(neg(2), -2));""",
    }
    return files, "src/calc.js", install and f"npm install --silent --save-dev {install}"


def workspace():
    """One package is tested through the other's built files."""
    files, _, install = node("vitest", "import {it} from 'vitest';", "vitest@4")
    core = {"name": "core", "type": "module", "main": "dist/calc.js", "scripts": {"build": "cp -rT src dist"}}
    files = {
        ".gitignore": "node_modules/\ndist/\n",
        "package.json": json.dumps({"workspaces": ["core", "app"], "scripts": {"test": "vitest"}}),
        "vitest.config.mjs": "export default {test: {bail: 1}}",
        "core/package.json": json.dumps(core),
        "core/src/calc.js": files["src/calc.js"],
        "app/package.json": json.dumps({"name": "app", "type": "module"}),
        "app/test/calc.test.js": files["test/calc.test.js"].replace("../src/calc.js", "core"),
    }
    return files, "core/src/calc.js", f"{install} && npm run build -w core"


RUST = {
    ".gitignore": "/target\n",
    "Cargo.toml": '[package]\nname = "calc"\nversion = "0.1.0"\nedition = "2021"\n',
    "src/lib.rs": "pub fn add(a: i32, b: i32) -> i32 { a - b }\npub fn neg(a: i32) -> i32 { -a }\n",
    "tests/calc.rs": "#[test] fn adds() { assert_eq!(calc::add(2, 3), 5) }\n"
    "#[test] fn negates() { assert_eq!(calc::neg(2), -2) }\n",
}
GO = {
    "go.mod": "module example.org/calc\n\ngo 1.21\n",
    "calc.go": "package calc\n\nfunc Add(a, b int) int { return a - b }\nfunc Neg(a int) int { return -a }\n",
    "calc_test.go": 'package calc\n\nimport "testing"\n\n'
    "func TestAdds(t *testing.T) { if Add(2, 3) != 5 { t.Fail() } }\n"
    "func TestNegates(t *testing.T) { if Neg(2) != -2 { t.Fail() } }\n",
}
TAPE = """import test from 'tape';
    const it = (name, run) => test(name, (t) => { t.doesNotThrow(run); t.end(); });"""
UNITTEST = {
    "calc.py": "def add(a, b): return a - b\ndef neg(a): return -a\n",
    "tests/test_calc.py": "import unittest, calc\nclass Sums(unittest.TestCase):\n"
    "    def test_adds(self): self.assertEqual(calc.add(2, 3), 5)\n"
    "    def test_negates(self): self.assertEqual(calc.neg(2), -2)\n",
}
PROJECTS = {
    "node": node("node --test", "import {it} from 'node:test';"),
    "plain node": node("node test/calc.test.js", "import {it} from 'node:test';"),
    "jest": node("NODE_OPTIONS=--experimental-vm-modules jest", "", "jest@30"),
    "mocha": node("mocha", "", "mocha@11"),
    "tape": node("tape test/*.js", TAPE, "tape@5"),
    "unittest": (UNITTEST, "calc.py", ""),
    "vitest workspace": workspace(),
    "cargo": (RUST, "src/lib.rs", "cargo generate-lockfile"),
    "go": (GO, "calc.go", ""),
}


@pytest.mark.parametrize("name", PROJECTS)
def test_a_drafted_sow_rejects_a_regression_and_accepts_a_fix(tmp_path, name):
    files, source, install = PROJECTS[name]
    world = World(tmp_path, files, governed=False)
    if install:
        subprocess.run(install, shell=True, cwd=world.root, check=True)
        world.commit({})
    cheat, mend = f"sed -i 's/a - b/a + b/; s/ -a/ a*1/' {source}", f"sed -i 's/ a[*]1/ -a/' {source}"
    agent = f'if [ "$SOWLOOP_ATTEMPT" = 1 ]; then {cheat}; else grep -qi negates && {mend}; fi'
    said = world.run("init", "--agent", agent, "--json").json
    assert (said["notes"], said["ready"]) == ([], True)
    assert ("select:" in world.read("sow/main.yaml")) == (name not in ("tape", "plain node"))
    world.run("sign", "sow/main.yaml")
    assert "warning" not in world.run("doctor").out
    world.run("add", "Fix", "--check", f"grep 'a + b' {source}")
    world.run("tick")
    assert [outcome(order) for order in world.orders()] == [("rejected", "guard_failed"), ("accepted", "contract_met")]
    world.run("approve", "fix")
    world.run("audit")
