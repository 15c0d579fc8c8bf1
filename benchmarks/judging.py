"""All the judging of a prose item, against one run of its project's suite, under the SOW that `init` drafts.

Each project has twenty modules, and a test file for each that waits 1.5 seconds. The scripted test writer adds a file
of tests. The scripted worker changes three statements of one module, and adds a file of its own. An earlier item
has made the base known, as it is for all but the first of a night. The time is that of the whole tick.
"""

import shlex
import subprocess
import sys
from dataclasses import dataclass

from common import SOWLOOP, command_seconds, report, scratch_world

MODULES = [f"part{number}" for number in range(20)]
WAIT = 1.5


@dataclass
class Sample:
    files: dict[str, str]
    fix: dict[str, str]
    test: str  # the path of a test file, with {} for its name
    text: str  # a test file's text, with NAME and CASES to fill in
    case: str  # one assertion, of the price of {} items
    suite: list[str]
    install: tuple[str, ...] = ()


def pytest():
    files = {".gitignore": "__pycache__/\n", "pytest.ini": "[pytest]\npythonpath = src\n", "src/shop/__init__.py": ""}
    for name in MODULES:
        files[f"src/shop/{name}.py"] = "def price(count):\n    return count * 10\n"
        files[f"tests/test_{name}.py"] = (
            f"import time\n\nfrom shop.{name} import price\n\n\n"
            f"def test_price():\n    time.sleep({WAIT})\n    assert price(1) == 10\n"
        )
    fix = "def price(count):\n    total = count * 10\n    if count >= 5:\n        return total - 5\n    return total\n"
    text = "from shop.part0 import price\n\n\ndef test_NAME():\nCASES"
    suite = [sys.executable, "-m", "pytest", "-q", "-p", "no:cacheprovider"]
    return Sample(files, {"src/shop/part0.py": fix}, "tests/test_{}.py", text, "    assert price({}) == {}\n", suite)


def vitest():
    manifest = '{"type": "module", "scripts": {"test": "vitest run"}, "devDependencies": {"vitest": "^3"}}\n'
    config = "export default { test: { fileParallelism: false } }\n"
    files = {".gitignore": "node_modules/\npackage-lock.json\n", "package.json": manifest, "vitest.config.js": config}
    imports = 'import {{ expect, test }} from "vitest"\nimport {{ price }} from "../src/{}.js"\n\n'
    for name in MODULES:
        files[f"src/{name}.js"] = "export function price(count) {\n  return count * 10\n}\n"
        files[f"tests/{name}.test.js"] = imports.format(name) + (
            f'test("price", async () => {{\n  await new Promise((done) => setTimeout(done, {WAIT * 1000}))\n'
            "  expect(price(1)).toBe(10)\n})\n"
        )
    fix = (
        "export function price(count) {\n  const total = count * 10\n"
        "  if (count >= 5) {\n    return total - 5\n  }\n  return total\n}\n"
    )
    text = imports.format("part0") + 'test("NAME", () => {\nCASES})\n'
    case, install = "  expect(price({})).toBe({})\n", ("npm", "install", "--no-audit", "--no-fund")
    return Sample(files, {"src/part0.js": fix}, "tests/{}.test.js", text, case, ["npx", "vitest", "run"], install)


def cargo():
    files = {
        ".gitignore": "target/\nCargo.lock\n",
        "Cargo.toml": '[package]\nname = "shop"\nversion = "0.1.0"\nedition = "2021"\n',
        "src/lib.rs": "".join(f"pub mod {name};\n" for name in MODULES),
    }
    for name in MODULES:
        files[f"src/{name}.rs"] = "pub fn price(count: i32) -> i32 {\n    count * 10\n}\n"
        files[f"tests/{name}.rs"] = (
            f"#[test]\nfn price() {{\n    std::thread::sleep(std::time::Duration::from_secs_f64({WAIT}));\n"
            f"    assert_eq!(shop::{name}::price(1), 10);\n}}\n"
        )
    fix = (
        "pub fn price(count: i32) -> i32 {\n    let total = count * 10;\n"
        "    if count >= 5 {\n        return total - 5;\n    }\n    total\n}\n"
    )
    text, case = "#[test]\nfn NAME() {\nCASES}\n", "    assert_eq!(shop::part0::price({}), {});\n"
    install = ("cargo", "test", "--no-run")
    return Sample(files, {"src/part0.rs": fix}, "tests/{}.rs", text, case, ["cargo", "test"], install)


def writing(files):
    return "; ".join(f"printf %s {shlex.quote(text)} > {path}" for path, text in files.items())


def measure(sample):
    def tests(name, *cases):
        text = sample.text.replace("NAME", name).replace("CASES", "".join(sample.case.format(*each) for each in cases))
        return {sample.test.format(name): text}

    writer, worker = sample.fix | tests("discount", (5, 45), (4, 40)), sample.fix | tests("bulk", (6, 55))
    roles = f"case $SOWLOOP_ROLE in test_writer) {writing(writer)} ;; *) {writing(worker)} ;; esac"
    with scratch_world(files=sample.files, governed=False) as world:
        if sample.install:
            subprocess.run(sample.install, cwd=world.root, check=True, capture_output=True)
        suite = command_seconds(*sample.suite, cwd=world.root)
        world.run("init", "--trial", "0", "--agent", f'test "$SOWLOOP_ITEM" = first || {{ {roles}; }}')
        world.run("sign", "sow/main.yaml")
        world.run("add", "Nothing.", "--id", "first", "--human")
        world.run("tick")
        world.run("add", "Five or more cost 5 less.")
        tick = command_seconds(SOWLOOP, "tick", cwd=world.root)
        order = world.orders()[-1]
        assert order.ruling.reason == "independently_tested", order.ruling
        assert order.evidence.measures.faults
        return tick, suite, [run for run in order.evidence.runs if not run.reused and run.ms]


if __name__ == "__main__":
    for project in (each for each in (pytest, vitest, cargo) if each.__name__ in (sys.argv[1:] or [each.__name__])):
        tick, suite, runs = measure(project())
        note = (
            f"{tick:.0f} s against {suite:.0f} s; {len(runs)} runs, {sum(not run.only for run in runs)} of them whole"
        )
        report(f"Judging a prose item, against one run of the suite: {project.__name__}", tick / suite, 2, note=note)
