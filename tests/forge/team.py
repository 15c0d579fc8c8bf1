"""A governed repository whose team works on a forge."""

import re

import pytest

from forge.gitea import eventually
from world import FIX, World, check, suite

HEAR = 'cp "$SOWLOOP_PROMPT" src/heard.txt'
"""The agent's command that keeps its prompt, for `Team.heard`."""

TESTED = (
    'echo "$SOWLOOP_ITEM" > "src/$SOWLOOP_ITEM.txt"; echo "grep -q . src/$SOWLOOP_ITEM.txt" > "tests/$SOWLOOP_ITEM.sh"'
)
"""The agent's command that completes any issue, with a test of its own."""


def settings_of(site, **changes):
    return {"kind": site.kind, "url": site.url, "repository": site.name, **changes}


def push_main(world, site):
    world.git("remote", "add", "origin", site.remote)
    world.git("push", "-q", "origin", "main")
    if site.kind == "gitea":
        eventually(lambda: not site.call("GET", "")["empty"])


class Team(World):
    """Issues are worked on under `main`, where an agent writes its own test, and proposals are published."""

    def __init__(self, folder, site):
        super().__init__(folder)
        self.site = site
        push_main(self, site)
        self.settings(branch="origin/main", forge=settings_of(site))
        self.terms()

    def terms(self, pull_requests=True, attempts=3, **changes):
        terms = {
            "scope": {"write": ["src/**"], "tests": ["tests/**"]},
            "contract": [suite()],
            "budget": {"attempts": attempts, "time": "60s"},
            "grants": {"read": [], "pull_requests": pull_requests},
        }
        self.sow(**terms | changes)

    def labelled(self, title="Add a file", body="It is missing.", by="stranger"):
        number = self.site.issue(title, body, by)
        self.site.label(number)
        return number

    def tick(self, agent=TESTED, code=0):
        self.agent(agent)
        return self.run("tick", code=code)

    def published(self):
        """The item `issue-1`, with its pull request."""
        self.labelled()
        self.tick()
        return self.pull

    def chained(self):
        """The items `lower` and `upper`, of which the second comes after the first and edits its line."""
        self.item("lower", title="Lower")
        self.item(
            "upper", title="Upper", after=["lower"], checks=[check("said", "grep -x 'hello, you' src/greeting.txt")]
        )
        self.tick(
            f'if [ "$SOWLOOP_ITEM" = lower ]; then {FIX}; else printf "hello\\nhello, you\\n" > src/greeting.txt; fi'
        )
        return self.site.pulls()

    @property
    def pull(self):
        (pull,) = self.site.pulls()
        return pull

    def head(self, branch="sowloop/issue-1"):
        return self.git("ls-remote", "origin", f"refs/heads/{branch}").partition("\t")[0]

    def file(self, path, branch="sowloop/issue-1"):
        self.git("fetch", "-q", "origin", branch)
        return self.git("show", f"FETCH_HEAD:{path}")

    def push(self, files, branch="sowloop/issue-1"):
        """A colleague's commit, from a clone of their own."""
        clone = self.folder / "colleague"
        if not clone.exists():
            self.git("clone", "-q", self.site.remote, str(clone))
        git = ("-C", str(clone), "-c", "user.name=Colleague", "-c", "user.email=colleague@example.org")
        self.git(*git, "fetch", "-q")
        self.git(*git, "checkout", "-q", "--detach", f"origin/{branch}")
        for path, text in files.items():
            (clone / path).write_text(text)
        self.git(*git, "add", ".")
        self.git(*git, "commit", "-qm", "A touch-up")
        self.git(*git, "push", "-q", "origin", f"HEAD:{branch}")
        return self.head(branch)

    def heard(self):
        """The last prompt of an agent that ran `HEAR`."""
        patch = self.blob(self.orders()[-1].evidence.change.patch)
        return "\n".join(re.findall(r"(?m)^\+(.*)", patch))

    def events(self, action):
        return [entry.body for entry in self.entries() if getattr(entry.body, "action", None) == action]

    def audited(self):
        return self.run("audit", "--json").json["ok"]


def on(*kinds, long=()):
    """Run a test on these forges, or on all three. On those that are `long`, only `make test-forge-all` runs it."""
    outside = pytest.mark.outside
    marks = {"github": [outside], "gitlab": [], "gitea": [outside, pytest.mark.xdist_group("gitea")]}
    marks |= {kind: [*marks[kind], outside, pytest.mark.long] for kind in long}
    return pytest.mark.parametrize("kind", [pytest.param(kind, marks=marks[kind]) for kind in kinds or marks])
