"""Working files are read as they were meant, or refused with the spelling to use. Evidence is read as it was."""

import os
import subprocess

import pytest

from sowloop.agents.permissions.policy import Policy
from sowloop.core.errors import InvalidFile
from sowloop.core.globs import matches
from sowloop.core.state.project_files import ParsedFile
from sowloop.core.terms.schema import Item, Sow
from sowloop.settings import Settings
from sowloop.store.project_files import read_project_files
from sowloop.store.yaml_writer import dump, with_key
from world import FIX, outcome

SOW = "title: T\ncontract: {id: a, run: 'true', covers: src}\nscope:\n  write: src\n"
ITEM = "title: T\nsow: s\n"
TREE = (
    "setup.py",
    "src/a.py",
    "src/Keys/id.pem",
    "src/conf/.env",
    "src/my docs/a.txt",
    "web/yarn.lock",
    "web/setup.py",
)


@pytest.fixture(scope="module")
def root(tmp_path_factory):
    root = tmp_path_factory.mktemp("typed") / "calc"
    for path in TREE:
        (root / path).parent.mkdir(parents=True, exist_ok=True)
        (root / path).touch()
    subprocess.run("git init -q && git add -A", shell=True, cwd=root, check=True)
    return root


def read(root, path, text):
    """The file as it is read from a working tree, or None if it is passed over."""
    folder, _, name = path.rpartition("/")
    files = {name: text.replace("ROOT", str(root)).encode}
    return next(iter(read_project_files(root, lambda where: files if where == folder else {}).sources), None)


def refusal(root, path, text):
    return " ".join(map(str, read(root, path, text).problems))


@pytest.mark.parametrize(
    ("typed", "meant"),
    [
        ("src/a.py;setup.py", "['src/a.py', 'setup.py']"),
        ("src/a.py setup.py", "['src/a.py', 'setup.py']"),
        (">\n    src/a.py\n    setup.py", "['src/a.py', 'setup.py']"),
        ("|\n    - src/a.py  # mine\n    - setup.py", "['src/a.py', 'setup.py']"),
        ("(src/a.py|setup.py)", "['src/a.py', 'setup.py']"),
        ("ROOT/src/a.py", "'/src/a.py'"),
        ("/home/me/calc/src/a.py", "which has no home"),
        ("~/calc/src", "from the repository's root"),
        ("$PWD/src", "from the repository's root"),
        ("calc/src/a.py", "'src/a.py'"),
        ("'*.lock'", "'**/*.lock' or '/*.lock'"),
        ("Keys", "'**/Keys' or '/Keys'"),
        ("conf/.env", "'**/conf/.env'"),
        ("src/**.pem", "'src/**/*.pem'"),
        ("src/a.py/", "'src/a.py'"),
        ("src//a.py", "'src/a.py'"),
        ("src/keys/**", "'src/Keys/**'"),
        ("'`src/a.py`'", "'src/a.py'"),
        ("^src/a.py$", "'src/a.py'"),
        ("'!src/a.py'", "write 'src/a.py'"),
    ],
)
def test_a_protection_that_would_match_nothing_is_refused(root, typed, meant):
    text = f"{SOW}  protect: {typed}\n"
    said = refusal(root, "sow/s.yaml", text)
    assert said.startswith("sow/s.yaml:5: scope.protect")
    assert meant in said
    assert ParsedFile.of(Sow, "sow/s.yaml", text.encode()).form


@pytest.mark.parametrize(
    "typed",
    ["setup.py", "'*.py'", "src/my docs", "/.env", "'**/.env'", "vendor", "new/**", "/conf/**", "[src, '!src/a.py']"],
)
def test_a_protection_that_is_plain_is_read(root, typed):
    assert refusal(root, "sow/s.yaml", f"{SOW}  protect: {typed}\n") == ""


@pytest.mark.parametrize("glob", ["src/Keys", "src/Keys/", "src/*", "src/**", "/src"])
def test_a_folder_is_all_below_it(glob):
    assert matches((glob,), "src/Keys/deep/id.pem")


@pytest.mark.parametrize(
    ("typed", "meant"),
    [
        ("write(setup.py)", "and not web/setup.py; write 'write(**/setup.py)' or 'write(/setup.py)'"),
        ("read(*.key)", "'read(**/*.key)'"),
        ("read(ROOT/src/Keys)", "'read(/src/Keys)'"),
        ("read(src/a.py,setup.py)", "['read(src/a.py)', 'read(setup.py)']"),
        ("run(rm *) run(mv *)", "['run(rm *)', 'run(mv *)']"),
        ("|\n    run(rm *)\n    read(src/a.py)", "['run(rm *)', 'read(src/a.py)']"),
        ("run(curl, wget)", "['run(curl *)', 'run(wget *)']"),
        ("run('git push *')", "'run(git push *)'"),
        ("run(git\xa0push *)", "U+00A0"),
        ("read(src/a.py\u200b)", "U+200B"),
    ],
)
def test_a_rule_that_would_let_things_by_is_refused(root, typed, meant):
    assert meant in refusal(root, "backlog/a.yaml", f"{ITEM}task: t\npermissions:\n  ask: {typed}\n")


@pytest.mark.parametrize("ignored", ["", ".env"])
@pytest.mark.parametrize("beside", [[], ["deploy/live/run.sh"]])
def test_a_second_file_of_the_name_is_found_in_an_untracked_folder(tmp_path, ignored, beside):
    subprocess.run(["git", "init", "-q", tmp_path], check=True)
    (tmp_path / "deploy/live").mkdir(parents=True)
    (tmp_path / ".gitignore").write_text(ignored)
    for path in (".env", "deploy/live/.env", *beside):
        (tmp_path / path).touch()
    assert "and not deploy/live/.env" in refusal(tmp_path, "sow/s.yaml", f"{SOW}permissions: {{deny: read(.env)}}")


@pytest.mark.parametrize("decision", ["deny", "ask"])
@pytest.mark.parametrize(
    ("pattern", "stopped", "other"),
    [
        ("curl", "curl -s x", "curlie x"),
        ("git push", "git push origin", "git pull"),
        ("rm -rf", "rm -fr build", "rm -f build"),
        ("make -C web deploy", "make -C web deploy STAGE=live", "make -C web deploy-docs"),
        ("sh */release.sh", "sh tools/release.sh --yes", "sh tools/test.sh"),
    ],
)
def test_a_restricted_command_stays_so_with_more_arguments(root, decision, pattern, stopped, other):
    sow = read(root, "sow/s.yaml", f"{SOW}permissions:\n  allow: run(*)\n  {decision}: run({pattern})\n").valid()
    policy = Policy({"machine": Settings().permissions, "SOW": sow.permissions})
    answers = [policy.command(line).decision for line in (pattern.replace("*", "a"), stopped, other)]
    assert answers == [decision, decision, "allow"]


@pytest.mark.parametrize(
    ("path", "text", "meant"),
    [
        ("sow/s.yaml", SOW.replace("write: src", "write: [src, '!.env']"), "'!**/.env'"),
        ("sow/s.yaml", SOW + "  tests: '*_test.go'", "'**/*_test.go'"),
        ("sow/ontology/a.yaml", "constraints: {c: {claim: c, run: x, covers: 'src,web'}}", "['src', 'web']"),
        ("sow/ontology/a.yaml", "gates: {g: {permeability: closed, items: 'a, b'}}", "['a', 'b']"),
        ("sow/ontology/a.yaml", "gates: {g: {permeability: closed, sows: sow/main.yaml}}", "'main'"),
        ("sow/ontology/a.yaml", "terms: {t: {name: {en: a}, definition: {en: b}, forbidden: 'x, y'}}", "['x', 'y']"),
        ("sow/s.yaml", SOW + "budget: {time: 20}", "write 20s, 20m, 20h or 20d"),
    ],
)
def test_other_restrictions_are_held_to_the_same(root, path, text, meant):
    assert meant in refusal(root, path, text)


def test_the_settings_rules_are_held_to_the_same_and_no_work_runs(world):
    world.settings(permissions={"deny": "read(farewell.txt)"})
    assert "'read(**/farewell.txt)'" in world.run("tick", code=2).err
    assert world.orders() == []


@pytest.mark.parametrize(
    ("text", "meant"),
    [("limits: {memory: 8}", "8GB"), ("retention: {caches: 3M}", "90d for months"), ("cooldown: 1.5", "1.5m")],
)
def test_a_unit_is_never_guessed(text, meant):
    with pytest.raises(InvalidFile, match=meant):
        Settings.load("sowloop.yaml", text)


def test_what_the_engine_writes_has_its_units():
    settings = Settings.load("a", "{cooldown: 100s, limits: {memory: 1GB}, retention: {private: 500ms}}")
    assert Settings.load("a", dump(settings.as_written())) == settings


@pytest.mark.parametrize(
    "task",
    [
        "task: Port it to C # and F",
        "task: &mut self is not needed",
        "task: Fix the crash of\n  #12, in the parser",
        "task:\n  # Steps\n  Run it.",
        "task: # of rows is wrong\n  in the footer",
        "task: |\n    Run it.\n  # Expected\n",
        "task: t\nchecks:\n- id: a\n  run: grep 'a #b' x",
        "task: t\nfiles:\n  tests/a.sh: echo a # b",
    ],
)
def test_no_text_is_dropped(root, task):
    assert "YAML would drop" in refusal(root, "backlog/a.yaml", ITEM + task)
    assert read(root, "backlog/a.yaml", f"status: done\n{ITEM}{task}").form


@pytest.mark.parametrize(
    "task",
    [
        "task: Port C#.  # soon\n                # or later",
        "# Why\ntask: Port C#.\n# Next\npriority: 1 # first",
        "task: 'Port C#.' # soon",
        "task: |- # soon\n  Port C#.\n\n# Next",
        "task: &same Port C#.\nagent: *same",
        "task: Port C#.\nchecks:\n- id: a\n  run: grep 'a' x # it's there",
    ],
)
def test_a_comment_stays_a_comment(root, task):
    assert read(root, "backlog/a.yaml", ITEM + task).valid().task == "Port C#."


@pytest.mark.parametrize(
    ("name", "text", "said"),
    [
        ("config.yml", "project_name: x\nstatuses: [a]\ntask_prefix: t\nboard:\n  title: x\n", None),
        ("task-1.md", "---\nid: task-1\ntitle: Divide\nstatus: To Do\n---\ntask: x\n", None),
        ("README.md", "---\ntitle: The backlog\n---\nRead me.\n", None),
        ("notes.md", "title: no front matter\n", None),
        *(
            ("notes.md", f"---\ntitle: Ideas\n{key}: x\n---\nSome day.\n", None)
            for key in ("tags", "Tabs", "seo", "show", "tasks", "checked", "validated")
        ),
        *(
            ("a.md", f"---\n{key}: s\nowner: me\n---\nDo it.\n", "unknown key")
            for key in ("sov", "sw", "sows", "chekcs")
        ),
        ("a.yaml", "Titel: T\nswo: s\ndescription: d\n", "unknown key"),
        ("a.yaml", "Make it faster.\n", "expected keys"),
        ("a.md", "---\ntitle: T\n---\nDo it.\n", "sow: required"),
        ("a.md", f"---\n{ITEM}---\n", "task: can't be empty"),
        ("a.md", f"---\n{ITEM}task: t\n---\n# More\n", "move `task` there"),
        *(
            ("a.md", f"{start}sow: s\n{end}\n# Do it\n", "between two lines of just `---`")
            for start, end in (("---\n", ""), ("", "---"), ("```md\n---\n", "---"), ("—\n", "—"), ("----\n", "----"))
        ),
        ("a.yaml", f"{ITEM}task: t\nchecks: {{id: a, run: make\xa0test}}\n", "a no-break space stands where the shell"),
    ],
)
def test_another_tools_file_is_left_alone_and_a_mistyped_item_is_not(root, name, text, said):
    if said:
        assert said in refusal(root, f"backlog/{name}", text)
    else:
        assert read(root, f"backlog/{name}", text) is None


@pytest.mark.parametrize(
    "start",
    ["#\xa0Port C#", " ##\tPort C#", "#Port C#", "Port C#\n=======", "<!-- a\nform -->\n\n# Port C#", "Port C#"],
)
def test_the_title_of_a_markdown_item_is_its_first_line(root, start):
    assert read(root, "backlog/a.md", f"---\nsow: s\n---\n{start}\n\n## Steps\n").valid().title == "Port C#"


BODY = "# Spell it\n\nThe # and *this*: &c.\n\n---\n\x0cstatus: open\n"


@pytest.mark.parametrize("newline", ["\n", "\r\n"])
def test_closing_a_markdown_item_leaves_its_text(newline):
    saved = f"---\nsow: s\n---\n{BODY}".replace("\n", newline).encode("utf-8-sig")
    item = ParsedFile.of(Item, "", with_key(saved, "status", "done")).valid()
    assert (item.title, item.task, item.status) == ("Spell it", BODY, "done")


def test_a_markdown_item_goes_from_standard_input_to_an_audit(bare):
    bare.sow(items="sealed")
    with bare.start("add", "-", "--check", "grep -x hello src/greeting.txt", stdin=subprocess.PIPE) as adding:
        assert "backlog/spell-it.md" in adding.communicate(f"---\npriority: 1\n---\n{BODY}")[0]
    bare.run("sign", "backlog/spell-it.md")
    assert outcome(bare.attempt(f"grep -qF '*this*: &c.' && {FIX}")) == ("accepted", "contract_met")
    bare.run("approve", "spell-it")
    assert bare.read("backlog/spell-it.md").endswith(f"status: done\n---\n{BODY}")
    assert bare.standing("spell-it")[0] == "done"
    bare.run("audit")


def test_a_piped_task_is_whole_in_an_ascii_locale(world):
    env = {**os.environ, "LC_ALL": "C", "PYTHONUTF8": "0", "PYTHONCOERCECLOCALE": "0"}
    with world.start("add", "-", "--human", stdin=subprocess.PIPE, env=env, encoding="utf-8") as adding:
        adding.communicate("Greet Zoë")
    assert "task: Greet Zoë" in world.read("backlog/greet-zo.yaml")
