"""Go: `go test`, offline, on the modules that are already in the module cache."""

from pathlib import Path

from sowloop.admin.checkout import Checkout, literal
from sowloop.admin.ci import Survey
from sowloop.admin.ci.shell import known, values
from sowloop.admin.detect import linters
from sowloop.admin.detect.found import Detected, DraftCheck
from sowloop.admin.detect.rewrite import Rewriter, assumed, chosen


def detect(checkout: Checkout, survey: Survey, found: Detected) -> None:
    """Add a check for each Go module, and grant the module cache and the build cache."""
    modules = [module for module in checkout.named("go.mod") if "testdata" not in module.split("/")]
    rewriter = Rewriter(checkout, survey, found, lambda program, _: program)
    calls = survey.find(lambda command: command.line.startswith(("go test", "gotestsum")))
    found.taken.update(calls)
    for module in modules:
        call = next((call for call in calls if call.folder == module), assumed("go", module))
        check = rewriter.suite(call)
        tags = "".join(f" -tags {tags}" for tags in values(known(call.args), "--?tags")[:1])
        # Without -count=1, Go would replay results from its cache, and a flaky test would never show.
        run = f"go test -json -count=1 -failfast=false{tags}"
        select = (
            [f"{literal(module)}**/*_test.go"],
            check(f"{run} $(dirname {chosen(module)} | sed 's,^,./,' | sort -u)"),
        )
        covers = [f"{literal(module)}**/*.go"]
        found.add(DraftCheck(f"{module}go", "go", check(f"{run} ./..."), "go", covers, select, call.job.source))
    if not modules:
        return
    linters.add(rewriter, "go")
    env = checkout.env
    gopath = Path(env.get("GOPATH", "").partition(":")[0] or checkout.home / "go")
    found.tests += ["**/*_test.go", "**/testdata/**"]
    found.read += [
        *checkout.portable([Path(env.get("GOMODCACHE") or gopath / "pkg/mod")]),
        *checkout.generated((".go",)),
    ]
    found.cache += checkout.portable([Path(env.get("GOCACHE") or checkout.home / ".cache/go-build")])
