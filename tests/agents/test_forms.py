import pytest

from sowloop.agents.keys import key
from sowloop.agents.models.pricing import Tokens, priced
from sowloop.agents.permissions.enforcement import unenforceable, unreadable
from sowloop.agents.permissions.surface import surface
from sowloop.core.errors import InvalidFile
from sowloop.core.globs import matches
from sowloop.core.terms.contract import Contract
from sowloop.core.terms.schema import Item, Sow
from sowloop.core.terms.tools import ToolTerms
from sowloop.settings import Agent, Settings, for_attempt

LOCAL = {"api": "openai", "base_url": "http://127.0.0.1:1/v1", "model": "scripted"}
AGENTS = {
    "script": {"command": "true"},
    "gated": {"command": "true", "api": "openai"},
    "claude": {"cli": "claude"},
    "local": LOCAL,
    "known": {**LOCAL, "model": "gpt-4o"},
    "falls": {**LOCAL, "model": "gpt-4o", "fallback": "local"},
    "hands": {**LOCAL, "retry_with": "script"},
}
SETTINGS = Settings(agent="script", agents=AGENTS)


@pytest.fixture(autouse=True)
def _no_keys(monkeypatch):
    for name in ("ANTHROPIC_API_KEY", "CLAUDE_CODE_OAUTH_TOKEN", "OPENAI_API_KEY"):
        monkeypatch.delenv(name, raising=False)


def contract(**terms):
    sow = Sow(title="t", scope={"write": "src/**"}, contract={"id": "c", "run": "true", "covers": "src/**"}, **terms)
    return Contract(sow, Item(title="t", sow="s", task="t"))


@pytest.mark.parametrize(
    ("agent", "said"),
    [
        ("{}", "needs `command`, `cli` or `api`"),
        ("{command: x, cli: claude}", "not both"),
        ("{api: openai}", "model: required"),
        ("{cli: claude, api: openai}", "speaks only anthropic"),
        ("{command: x, price: {input: 1, output: 1}}", "only with `api`"),
        ("{api: gemini, model: m, endpoint: responses}", "only with the built-in agent and `api: openai`"),
        ("{cli: codex, fallback: a}", "only with the built-in agent"),
        ("{api: openai, model: m, base_url: 'localhost:8080'}", "expected a URL"),
        ("{api: openai, model: m, base_url: 'http://h:port'}", "base_url"),
        ("{api: openai, model: m, base_url: 'https://u:canary@h'}", "can't hold a password"),
        ("{api: openai, model: m, key_env: sk-canary}", "not the key"),
        ("{api: openai, model: m, price: {input: -1, output: 1}}", "price.input"),
        ("{api: openai, model: m, fallback: scrip}", "did you mean script?"),
        ("{api: openai, model: m, orchestrator: script}", "is a program"),
    ],
)
def test_a_bad_agent_names_its_line_and_repeats_no_key(agent, said):
    with pytest.raises(InvalidFile) as error:
        Settings.load("sowloop.yaml", f"agents:\n  script: {{command: x}}\n  a: {agent}\n")
    assert str(error.value).startswith("sowloop.yaml:3:")
    assert said in str(error.value)
    assert "canary" not in str(error.value)


@pytest.mark.parametrize(
    ("terms", "said"),
    [
        ("tools: {finish: {description: d, run: x}}", "built-in tool"),
        ("tools: {t: {description: d}}", "one of `run` and `http`"),
        ("tools: {t: {description: d, http: {url: 'https://{host}/x'}}}", "can't choose the host"),
        ("tools: {t: {description: d, http: {url: 'https://h/{id}'}}}", "required parameter"),
        ("tools: {t: {description: d, run: x, parameters: {required: id}}}", "no property is called id"),
        ("hooks: {before_tool: {run: x, tools: writefile}}", "did you mean write_file?"),
        ("hooks: {before_finish: {run: x, tools: run}}", "finish alone"),
    ],
)
def test_a_bad_tool_or_hook_is_refused(terms, said):
    with pytest.raises(InvalidFile, match=r"^sow\.yaml:1:") as error:
        ToolTerms.load("sow.yaml", terms)
    assert said in str(error.value)


@pytest.mark.parametrize(
    ("agent", "terms", "said"),
    [
        ("script", {"budget": {"tokens": 5}}, "doesn't see script's model calls"),
        ("script", {"budget": {"daily_usd": 5}}, "daily_usd"),
        ("claude", {"budget": {"tokens": 5}, "grants": {"login": True}}, "in place of a login"),
        ("local", {"budget": {"usd": 5}}, "no known price"),
        ("claude", {"budget": {"usd": 5}}, "a `model` or a `price`"),
        ("falls", {"budget": {"usd": 5}}, "give local a `price`"),
        ("claude", {"permissions": {"deny": "run(rm *)"}}, "deny: run(rm *)"),
        ("script", {"permissions": {"ask": "write(src/a)"}}, "ask: write(src/a)"),
        ("script", {"permissions": {"allow": "run(ls *)"}}, "allowed commands"),
        ("script", {"hooks": {"before_finish": "true"}}, "before_finish hook"),
        ("hands", {"tools": {"t": {"description": "d", "run": "true"}}}, "script runs its own tools"),
        ("hands", {"agents": "hands"}, "hands work to script"),
        (
            "local",
            {"permissions": {"deny": "read(a)"}, "grants": {"unsandboxed": True}, "items": "sealed"},
            "no sandbox",
        ),
        (
            "claude",
            {"budget": {"usd": 5}, "grants": {"env": "ANTHROPIC_API_KEY", "network": "example.org"}},
            "grants both",
        ),
        ("local", {"validation": "reviewer", "agents": ["local"]}, "list the reviewer"),
        ("known", {"validation": "reviewer", "hooks": {"before_tool": "true"}}, "script runs its own tools"),
    ],
)
def test_what_cannot_be_held_is_refused(agent, terms, said):
    assert said in unenforceable(agent, SETTINGS, contract(**terms))


@pytest.mark.parametrize(
    ("agent", "terms"),
    [
        ("script", {"permissions": {"deny": ["read(a)", "write(b)"], "allow": "run(*)"}}),
        ("gated", {"budget": {"tokens": 5}}),
        ("known", {"budget": {"usd": 5}, "permissions": {"ask": "run(*)"}, "hooks": {"before_tool": "true"}}),
    ],
)
def test_what_can_be_held_is_not(agent, terms):
    assert unenforceable(agent, SETTINGS, contract(**terms)) is None


def test_an_owners_leave_opens_one_asked_path_and_no_denied_one():
    terms = contract(permissions={"ask": "read(data)", "deny": "read(data/keys)"})
    globs = unreadable(SETTINGS, terms, ("read(data/a*)", "read(data/keys/k)"))
    assert [matches(globs, path) for path in ("data/a*", "data/ab", "data/keys/k", "src/a")] == [
        False,
        True,
        True,
        False,
    ]


def test_later_attempts_follow_retry_with():
    assert [for_attempt(SETTINGS.agents, "hands", attempt) for attempt in (1, 2, 3)] == ["hands", "script", "script"]


def test_the_vendors_key_goes_to_no_other_server(monkeypatch):
    monkeypatch.setenv("OPENAI_API_KEY", "dummy")
    assert (key(Agent(api="openai", model="m")), key(Agent(**LOCAL))) == ("dummy", "")


def test_prices_come_from_the_settings_or_the_table_and_are_never_guessed():
    tokens = Tokens(input=1000, output=100, cache_read=600, cache_write=100)
    own = Agent(**LOCAL, price={"input": 1, "output": 10, "cache_read": 0.1, "cache_write": 2})
    assert priced(own, "scripted", tokens).nano_usd == (300 + 1000 + 60 + 200) * 1000
    assert priced(Agent(**LOCAL), "gpt-4o", tokens).cost_usd > 0
    assert priced(Agent(**LOCAL), "scripted", tokens).cost_usd is None


def test_the_surface_names_each_route_that_a_deny_leaves_open():
    rules = {"deny": ["run(curl *)", "read(src/private.txt)"], "allow": ["run(python *)", "run(ls *)"]}
    effects = {each.effect: each for each in surface("local", SETTINGS, contract(permissions=rules).sow).effects}
    assert [route.via for route in effects["run"].routes] == ["run", "the checks"]
    assert ["run(python *)" in gap for gap in effects["run"].open] == [False, True]
    assert "final checks" in effects["read"].open[0]
    assert not any(each.open for each in surface("local", SETTINGS, contract().sow).effects)


def test_the_surface_names_a_lent_login():
    lines = "\n".join(surface("claude", SETTINGS, contract(grants={"login": True}).sow).lines())
    assert "a copy of ~/.claude/.credentials.json" in lines
