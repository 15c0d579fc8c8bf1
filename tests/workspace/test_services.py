"""The servers that a SOW gives its runs, with Debian's PostgreSQL and Redis."""

from contextlib import contextmanager

import pytest
import yaml

from sowloop.checks.execution import run_check
from sowloop.core.errors import InvalidFile
from sowloop.core.terms.contract import Contract
from sowloop.core.terms.schema import Item, Sow
from sowloop.workspace import services as presets
from sowloop.workspace.environment import RunEnvironment
from sowloop.workspace.manager import WorkspaceManager
from world import FIX, check, outcome

CACHE = {"cache": {"use": "redis"}}
PING = 'redis-cli -u "$REDIS_URL" ping | grep -qx PONG'
IDLE = "exec sleep 600"
WHILE_POLITE = {"run": f"grep -q goodbye src/farewell.txt || exit 4; touch /tmp/up; {IDLE}", "ready": "test -f /tmp/up"}


def load(services, run="true", **more):
    terms = {"title": "t", "scope": {"write": ["src/**"]}, "contract": [check("it", run)], "services": services}
    return Sow.load("sow/main.yaml", yaml.safe_dump(terms | more, sort_keys=False))


@contextmanager
def opened(world, sow):
    project, contract = world.project, Contract(sow, Item(title="t", sow="main", task="t"))
    with (
        WorkspaceManager.of(project, project.settings()) as workspaces,
        RunEnvironment(workspaces, contract, project.base("main").tree, hidden=()) as environment,
    ):
        yield environment


def says(session, command):
    return session.run(command, timeout=60).output.decode().strip()


def started(world, services):
    with opened(world, load(services)) as environment:
        run = environment.set_up()
        return run.exit, world.blob(run.output)


def test_data_lasts_through_one_session_and_reaches_no_other(bare):
    sow = load({"db": {"use": "postgres", "user": "shop", "database": "Shop-test"}, **CACHE})
    write = "psql -qc 'create table t as select 7 as n'; redis-cli -u $REDIS_URL set n 8"
    read = "psql $DATABASE_URL -Atc 'select current_user, current_database(), n from t'; redis-cli get n"
    with opened(bare, sow) as environment, environment.session(environment.base) as first:
        assert says(first, write) == "OK"
        assert says(first, read) == "shop|Shop-test|7\n8"
        with environment.session(environment.base) as second:
            fresh = says(second, read)
    assert 'relation "t" does not exist' in fresh
    assert "8" not in fresh
    assert len([entry for entry in (bare.project.state / "cache/postgres").iterdir() if entry.is_dir()]) == 1


def test_the_agent_the_checks_a_recheck_replay_a_drill_and_the_doctor_all_have_the_service(bare):
    bare.sow(
        services=CACHE, contract=[check("served", f"{PING} && test ! -e src/x", violated_by=f"{PING} && touch src/x")]
    )
    bare.item()
    order = bare.attempt(f'grep -q REDIS_URL "$SOWLOOP_PROMPT" && {PING} && {FIX}')
    assert outcome(order) == ("accepted", "contract_met")
    bare.run("replay", bare.entries()[-1].id)
    bare.run("drill")
    findings = {finding["topic"]: finding["message"] for finding in bare.run("doctor", "--json").json["findings"]}
    # Not on the host, where the check would find the user's own server.
    assert (findings["setup"], findings["check"]) == ("cache started", "served: it exited 0 in the sandbox")
    bare.commit({"README.md": "The branch moves.\n"})
    bare.run("approve", "spell")
    bare.run("audit")


def test_a_service_that_exits_on_the_base_is_setup_failed_with_its_output(bare):
    bare.sow(services={"app": {"run": "echo no quince >&2; exit 3", "port": 8123}})
    bare.item()
    assert outcome(bare.attempt(FIX)) == ("escalated", "setup_failed")
    assert "the service app did not start: it exited 3\n" in bare.run("show", "spell").out
    assert "no quince" in bare.run("doctor", code=3).out


def test_work_that_breaks_a_service_fails_its_checks_and_the_retry_can_still_mend_it(bare):
    bare.sow(services={"app": WHILE_POLITE}, contract=[check("any", "true")], budget={"attempts": 2})
    bare.item()
    bare.attempt(f'{FIX}; [ "$SOWLOOP_ATTEMPT" = 1 ] && word=begone || word=goodbye; echo $word > src/farewell.txt')
    first, second = bare.orders()
    assert (first.ruling.verdict, second.ruling.verdict) == ("rejected", "accepted")
    assert {run.cut for run in first.evidence.runs if run.on == "deliverable"} == {"service"}


def test_a_service_that_is_never_ready_is_given_up_with_what_its_probe_said(bare):
    code, output = started(bare, {"app": {"run": IDLE, "ready": "echo not yet; sleep 600", "timeout": "0.5s"}})
    assert (code, output) == (1, "sowloop: the service app did not start: it was not ready within 0.5 s\nnot yet\n")


def test_services_start_in_order_and_one_may_detach(bare):
    detaching = {"run": "redis-server --port 7000 --daemonize yes", "port": 7000}
    client = {"run": f"redis-cli -p 7000 ping > /tmp/answer; {IDLE}", "ready": "grep -q PONG /tmp/answer"}
    assert started(bare, {"first": detaching, "second": client}) == (0, "")


@pytest.mark.parametrize(("preset", "package"), [("postgres", "postgresql"), ("redis", "redis-server")])
def test_a_missing_program_is_named_with_its_package(bare, monkeypatch, preset, package):
    monkeypatch.setattr(presets, "find_program", lambda *_: None)
    code, output = started(bare, {"it": {"use": preset}})
    assert code == 1
    assert f"sudo apt-get install {package}`" in output


def test_a_template_that_cannot_be_made_shows_why_and_is_not_kept(bare):
    code, output = started(bare, {"db": {"use": "postgres", "user": "pg_reserved"}})
    assert code == 1
    assert "initdb exited 1" in output
    assert not any(entry.is_dir() for entry in (bare.project.state / "cache/postgres").iterdir())


def test_a_service_can_write_nothing_of_the_checks_and_read_none_of_its_secrets(bare):
    run = (
        "for file in src/planted /tmp/planted ~/planted /run/sowloop/scratch/planted; do echo x > $file; done;"
        ' cat src/farewell.txt {,/proc/*/root}/run/sowloop/scratch/report > "$SOWLOOP_DATA/seen";'
        f" touch /tmp/up; {IDLE}"
    )
    sow = load({"app": {"run": run, "ready": "test -f /tmp/up"}})
    with opened(bare, sow) as environment, environment.session(environment.base) as session:
        (session.scratch / "report").write_text("the check's own\n")
        planted = "find . /tmp ~ /run/sowloop/scratch -name planted"
        assert says(session, f"{planted}; cat $SOWLOOP_SERVICES/app/seen") == "goodbye"


def test_a_services_variables_win_over_the_users_own(bare, monkeypatch):
    monkeypatch.setenv("REDIS_URL", "redis://production.invalid/0")
    services = {"cache": {"use": "redis", "port": 7001, "env": {"QUEUE": "jobs"}}, "other": {"use": "redis"}}
    run = f'test "$REDIS_URL $QUEUE" = "redis://127.0.0.1:7001/0 jobs"; $SOWLOOP_ISOLATE {PING}'
    with opened(bare, load(services, run, grants={"env": ["REDIS_URL"]})) as environment:
        assert run_check(environment, environment.contract.checks[0], environment.base, "base").green


def test_a_grant_of_the_hosts_loopback_leaves_a_services_port_in_the_sandbox(bare):
    sow = load(CACHE, grants={"network": ["localhost:8080"]})
    with opened(bare, sow) as environment, environment.session(environment.base) as session:
        assert says(session, "echo $NO_PROXY") == "localhost:6379,127.0.0.1:6379"


def test_a_proposal_is_stale_once_the_services_change(proposed):
    proposed.sow(services=CACHE)
    assert "has other `services`" in proposed.run("approve", "spell", code=1).text


@pytest.mark.parametrize(
    ("services", "more", "complaint"),
    [
        ({"db": {"use": "mysql"}}, {}, "expected 'postgres' or 'redis'"),
        ({"db": {}}, {}, "give either"),
        ({"db": {"use": "redis", "run": "true"}}, {}, "give either"),
        ({"db": {"run": "true"}}, {}, "say when it is ready"),
        ({"db": {"run": "true", "port": 80}}, {}, "from 1024 to 65535"),
        ({"db": {"use": "redis", "user": "me"}}, {}, "only `use: postgres`"),
        ({"db": {"use": "postgres", "database": "a'; drop"}}, {}, "letters, digits"),
        ({"../db": {"use": "redis"}}, {}, "letters, digits"),
        ({"db": {"image": "postgres:16"}}, {}, "unknown key"),
        ({"a": {"use": "redis"}, "b": {"run": "true", "port": 6379}}, {}, "a has port 6379 too"),
        ({f"s{n}": {"run": "true", "ready": "true"} for n in range(17)}, {}, "may have 16 services"),
        (CACHE, {"items": "sealed", "grants": {"unsandboxed": True}}, "loopback of its own"),
    ],
)
def test_a_service_that_makes_no_sense_is_refused_at_its_line(services, more, complaint):
    with pytest.raises(InvalidFile, match=rf"sow/main.yaml:\d+: services.*{complaint}"):
        load(services, **more)
