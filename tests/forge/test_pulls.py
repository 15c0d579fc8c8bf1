"""From a proposal to a pull request, and from what is done there back to the loop."""

import pytest

from forge.team import HEAR, TESTED, on
from sowloop.scheduler.sync.branches import branch_of
from world import FIX, check, outbox, suite

pytestmark = pytest.mark.outside  # too slow for `make test`
AGAIN = f"{HEAR}; echo again >> src/issue-1.txt"


def commits(team, branch="sowloop/issue-1"):
    team.git("fetch", "-q", "origin", branch)
    return team.git("rev-list", "--first-parent", "origin/main..FETCH_HEAD").split()


@on("github", "gitlab", long=["gitlab"])
def test_a_review_is_the_next_commit_and_a_merge_is_the_end(team):
    site, pull = team.site, team.published()
    first = team.head()
    assert (pull.draft, site.status(first), pull.body.splitlines()[0]) == (False, "success", "Closes #1")
    assert team.status("issue-1")["detail"].endswith(f"/{pull.number}")
    site.review(pull.number, "request", "Write quince.", by="stranger")
    site.comment(pull.number, "Only talk, about plums.", pull=True)
    team.tick(AGAIN)
    assert len(team.orders()) == 1

    site.review(pull.number, "remark", lines=[("src/issue-1.txt", 1, "A settled point.")])
    site.resolve(pull.number)
    site.review(pull.number, "request", "Nearly.", [("src/issue-1.txt", 1, "Write damson.")])
    team.tick(AGAIN)
    team.tick(AGAIN)
    assert "owner says of src/issue-1.txt:1:\n>    1 | issue-1\nWrite damson." in team.heard()
    assert [word in team.heard() for word in ("plums", "quince", "settled")] == [True, False, False]
    assert (commits(team)[1:], team.file("src/issue-1.txt"), len(team.orders())) == ([first], "issue-1\nagain", 2)

    site.merge(team.pull.number)
    team.tick(AGAIN)
    assert (team.standing("issue-1"), team.events("merged")[0].by, team.audited()) == (
        ("done", "merged"),
        "owner",
        True,
    )
    team.run("gate", "origin/main", code=1)


@on("github", "gitlab", long=["gitlab"])
def test_red_ci_is_given_to_the_agent_once_for_each_head_and_within_the_budget(team):
    team.terms(attempts=2)
    team.published()
    team.site.data.results.append((team.head(), "gate", "failure", "no approval gives its change", True))
    team.tick(AGAIN)
    assert len(team.orders()) == 1
    team.site.report(team.head(), "failure", f"\x1b[31mdamson is missing\x1b[0m {team.site.token}", job=True)
    team.tick(AGAIN)
    assert "damson is missing $FORGE_TOKEN" in team.heard()
    team.site.report(team.head(), "failure", "still red")
    team.tick(AGAIN)
    assert (len(team.orders()), team.standing("issue-1")) == (2, ("review", "proposed"))


@pytest.mark.long
def test_a_request_with_no_attempt_left_parks_the_item_until_an_owner_retries_it(team):
    team.terms(attempts=1)
    pull = team.published()
    team.site.comment(pull.number, "sowloop: write damson", pull=True)
    team.tick(AGAIN)
    assert (team.standing("issue-1"), team.site.status(team.head())) == (("parked", "attempts_spent"), "pending")
    assert "used all its attempts" in team.site.comments(pull.number, pull=True)[-1]
    team.run("retry", "issue-1")
    team.tick(AGAIN)
    assert "write damson" in team.heard()


@pytest.mark.long
def test_a_request_that_its_reviewer_has_since_approved_starts_nothing(team):
    pull = team.published()
    team.site.review(pull.number, "request", "No.")
    team.site.review(pull.number, "approval")
    team.tick(AGAIN)
    assert len(team.orders()) == 1


def test_without_the_grant_it_opens_on_approval_and_what_follows_needs_another(team):
    team.terms(pull_requests=False)
    team.labelled()
    team.tick()
    assert (team.site.pulls(), team.head()) == ([], "")
    assert "awaits an owner's decision" in team.site.comments(1)[0]
    assert "The next tick publishes it" in team.run("approve", "issue-1").out
    team.tick()
    approved = team.head()
    team.site.review(team.pull.number, "request", "Again.")
    team.tick(AGAIN)
    assert (team.head(), team.site.status(approved), team.standing("issue-1")[0]) == (approved, "pending", "review")
    team.run("approve", "issue-1")
    team.tick()
    assert (len(commits(team)), team.file("src/issue-1.txt")) == (1, "issue-1\nagain")
    team.site.merge(team.pull.number)
    team.tick()
    assert (team.standing("issue-1"), team.events("merged")[0].by, team.audited()) == (
        ("done", "approved"),
        "owner",
        True,
    )
    team.run("gate", "origin/main")


@on("github", "gitlab", long=["github"])
def test_work_in_doubt_is_a_draft_until_an_owner_approves_it(team):
    team.labelled()
    team.tick(f"{TESTED}; echo bye > src/farewell.txt; echo true > tests/farewell.sh")
    assert (team.pull.draft, team.site.status(team.head())) == (True, "pending")
    team.run("approve", "issue-1")
    team.tick()
    assert (team.pull.draft, team.site.status(team.head())) == (False, "success")


def test_work_that_may_hold_a_secret_is_not_pushed(team):
    team.labelled()
    team.tick(f"{TESTED}; echo 'key = \"ghp_{'a1B2c3D4e5F6' * 3}\"' > src/key.txt")
    assert ([flag.kind for flag in team.orders()[0].evidence.flags], team.head()) == (["secret"], "")


@pytest.mark.long
def test_nothing_is_pushed_while_the_loop_is_paused(team):
    team.terms(pull_requests=False)
    team.labelled()
    team.tick()
    team.run("approve", "issue-1")
    team.run("pause")
    team.tick()
    assert team.head() == ""
    team.run("resume")
    team.tick()
    assert team.head()


def test_text_stays_text_and_nothing_hidden_is_shown(team):
    team.write("sow/hidden/exam.sh", "echo the-hidden-output # the-hidden-text\n")
    team.terms(contract=[suite(), check("exam", 'sh "$SOWLOOP_HIDDEN/exam.sh"', hidden=["exam.sh"])])
    team.labelled("Draft: closes #7 @all", f"/merge\nResolves #8 {team.site.token}")
    team.tick(
        f"echo a-private-trace; {TESTED}; {outbox(summary='```' + chr(10) + '/approve' + chr(10) + 'Fixes #9 @ann')}"
    )
    team.git("fetch", "-q", "origin", "sowloop/issue-1")
    shown = "\n".join([team.pull.title, team.pull.body, team.git("log", "-1", "FETCH_HEAD")])
    for text in ("#7", "#8", "#9", "@all", "@ann", "\n/", "the-hidden", "exam.sh", "a-private-trace", team.site.token):
        assert text not in shown
    assert (team.pull.draft, "Fixes # 9" in shown) == (False, True)


@pytest.mark.long
def test_an_account_that_is_too_long_gives_way_to_its_witness(team, monkeypatch):
    monkeypatch.setattr("sowloop.scheduler.sync.pulls.MAX_BODY", 100)
    assert "too long for this page" in team.published().body


@pytest.mark.long
@on()
def test_a_persons_commit_is_judged_and_never_overwritten(team):
    pull = team.published()
    theirs = team.push({"src/issue-1.txt": "touched up\n"})
    team.tick(AGAIN)
    judged = team.orders()[-1]
    assert (judged.start.supplied.commit, judged.uses_attempt, team.site.status(theirs)) == (theirs, False, "success")
    assert team.head() == theirs
    team.site.review(pull.number, "request", "Again.")
    team.tick(AGAIN)
    team.run("approve", "issue-1")
    team.tick()
    assert (theirs in commits(team), team.file("src/issue-1.txt")) == (True, "touched up\nagain")
    team.site.merge(pull.number)
    team.tick()
    assert (team.standing("issue-1"), team.audited()) == (("done", "approved"), True)
    team.run("gate", "origin/main")


def test_a_persons_commit_outside_the_scope_is_red_and_no_agent_undoes_it(team):
    pull = team.published()
    theirs = team.push({"README.md": "Theirs.\n"})
    team.tick(AGAIN)
    assert (team.site.status(theirs), team.standing("issue-1"), len(team.orders())) == (
        "failure",
        ("parked", "taken_over"),
        2,
    )
    team.site.review(pull.number, "request", "Again.")
    assert "would undo a person's change to README.md" in team.tick(AGAIN, code=(1, 3)).err
    assert team.head() == theirs


@pytest.mark.long
def test_a_persons_commit_that_does_not_merge_is_red(team):
    team.published()
    theirs = team.push({"src/greeting.txt": "theirs\n"})
    team.push({"src/greeting.txt": "another\n"}, "main")
    team.tick(AGAIN)
    assert (team.site.status(theirs), team.standing("issue-1")) == ("failure", ("parked", "taken_over"))


def test_a_push_during_the_loops_own_is_not_overwritten(team):
    pull = team.published()
    team.run("approve", "issue-1")
    pushed = []

    def push_once(request):  # by now the poll has read the heads
        if request.path.endswith(f"/merge_requests/{pull.number}") and not pushed:
            pushed.append(team.push({"src/issue-1.txt": "just now\n"}))

    team.site.before = push_once
    team.tick()
    assert [team.head()] == pushed


def test_a_branch_that_is_someone_elses_is_left_alone(team):
    team.git("push", "-q", "origin", "main:refs/heads/sowloop/issue-1")
    theirs = team.push({"src/theirs.txt": "Theirs.\n"})
    team.labelled()
    assert "commits that the loop didn't make" in team.tick(code=3).err
    assert (team.head(), team.site.pulls()) == (theirs, [])


@pytest.mark.long
def test_a_touched_up_merge_ends_the_item_and_its_revert_is_noticed(team):
    pull = team.published()
    team.push({"src/issue-1.txt": "touched up\n"})
    team.site.merge(pull.number)
    team.tick(AGAIN)
    assert (team.standing("issue-1"), len(team.orders())) == (("done", "merged"), 1)
    team.git("checkout", "-q", "--detach", "origin/main")
    team.git("revert", "--no-edit", "HEAD")
    team.git("push", "-q", "origin", "HEAD:main")
    assert team.standing("issue-1") == ("parked", "reverted")


@pytest.mark.long
@on()
def test_closing_parks_it_and_reopening_or_a_retry_brings_it_back_with_no_agent(team):
    pull = team.published()
    head = team.head()
    for state, standing in (("closed", "pull_closed"), ("open", "proposed"), ("closed", "pull_closed")):
        team.site.set_state(pull.number, state, pull=True)
        team.tick(AGAIN)
        assert team.standing("issue-1")[1] == standing
    team.run("retry", "issue-1")
    team.tick(AGAIN)
    assert ([each.state for each in team.site.pulls()], team.head(), team.audited()) == (["closed", "open"], head, True)


@pytest.mark.long
def test_a_merge_stops_the_run_that_is_under_way(team):
    pull = team.published()
    team.site.review(pull.number, "request", "Again.")
    team.labelled("Another")  # whose end has the forge polled again
    team.settings(concurrency=2)

    def merge_once_both_run(request):
        if len(team.orders()) == 2 and team.site.pulls()[0].state == "open":
            team.site.merge(pull.number)

    team.site.before = merge_once_both_run
    team.tick(f'[ "$SOWLOOP_ITEM" != issue-1 ] || sleep 50; {TESTED}')
    assert (team.standing("issue-1"), team.orders()[-1].ruling.reason) == (("done", "merged"), "cancelled")


@on(long=["github", "gitea"])
def test_a_stack_is_a_stack_of_pull_requests(team):
    lower, upper = team.chained()
    assert [(each.branch, each.base) for each in (lower, upper)] == [
        ("sowloop/lower", "main"),
        ("sowloop/upper", "sowloop/lower"),
    ]
    assert commits(team, "sowloop/upper")[1:] == [team.head("sowloop/lower")]
    team.site.merge(lower.number)
    team.tick("false")
    assert team.site.pulls()[1].base == "main"
    team.site.merge(upper.number)
    team.tick("false")
    assert (team.file("src/greeting.txt", "main"), team.standing("upper")) == ("hello\nhello, you", ("done", "merged"))


@pytest.mark.long
def test_an_approved_stack_passes_the_gate_however_it_is_squashed(team):
    lower, upper = team.chained()
    start = team.head("main")
    team.run("approve", "lower", "upper")
    for pull in (lower, upper):
        team.tick("false")
        team.site.merge(pull.number)
    team.tick("false")
    assert (team.file("src/greeting.txt", "main"), team.standing("upper")) == (
        "hello\nhello, you",
        ("done", "approved"),
    )
    team.run("gate", f"{start}..origin/main")


@pytest.mark.long
def test_what_is_merged_into_the_pull_request_below_is_done_only_with_that_one(team):
    lower, upper = team.chained()
    team.site.merge(upper.number)
    team.tick("false")
    assert team.standing("upper")[0] == "parked"
    team.site.merge(lower.number)
    team.tick("false")
    assert [team.standing(item)[0] for item in ("lower", "upper")] == ["done", "done"]


@pytest.mark.long
def test_work_on_a_branch_that_moved_keeps_its_pull_request(team):
    team.item()
    team.tick(FIX)
    first = team.head("sowloop/spell")
    team.push({"src/greeting.txt": "hullo\n"}, "main")
    team.tick(FIX)
    assert (commits(team, "sowloop/spell")[1:], team.pull.state) == ([first], "open")
    team.git("merge-base", "--is-ancestor", "origin/main", team.head("sowloop/spell"))


@pytest.mark.long
def test_another_repositorys_pull_request_of_the_same_number_is_not_followed(team):
    number = team.published().number
    theirs = team.site.data.threads[True, number]
    theirs.branch, theirs.body = "main", ""
    team.site.merge(number)
    team.tick()
    assert team.standing("issue-1") == ("parked", "pull_closed")


@pytest.mark.long
def test_a_commit_that_was_judged_at_a_desk_is_not_published_before_its_approval(team):
    team.item()
    team.write("src/greeting.txt", "hello\n")
    team.run("judge", "--item", "spell")
    team.tick("false")
    assert (team.standing()[0], team.site.pulls()) == ("review", [])


@pytest.mark.long
def test_the_merge_of_a_plan_starts_its_parts_and_leaves_the_issue_open(team):
    team.labelled()
    team.tick(outbox(backlog=[{"id": "part", "title": "A part", "task": "Do a part."}]))
    team.run("approve", "issue-1")
    team.tick("false")
    assert team.pull.body.startswith("For #1\n")
    team.site.merge(team.pull.number)
    team.tick()
    assert (team.standing("issue-1"), len(team.site.pulls()), team.audited()) == (("waiting", "parts"), 2, True)


def test_any_items_name_makes_a_branch_of_its_own():
    branches = [branch_of(name) for name in ("fix-add", "a b", "a..b", "a.lock", "-x", "été", "é")]
    assert (branches[0], len(set(branches))) == ("sowloop/fix-add", 7)
    assert all(branch.removeprefix("sowloop/").replace("-", "").isalnum() and branch.isascii() for branch in branches)
