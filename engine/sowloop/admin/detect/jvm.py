"""Maven and Gradle: the `test` task, offline, on the dependencies that are already in the home folder."""

import re
import shutil
from collections.abc import Callable

from sowloop.admin.checkout import Checkout, literal
from sowloop.admin.ci import Survey
from sowloop.admin.detect.found import Detected, DraftCheck
from sowloop.admin.detect.rewrite import Rewriter, assumed
from sowloop.sandbox.layout import holds_credential

_GRADLE_FILES = ("settings.gradle", "settings.gradle.kts", "build.gradle", "build.gradle.kts")
# Without `failure.ignore`, no module that depends on one with a red test would be tested.
_MAVEN = "--offline --batch-mode --fail-at-end -Dmaven.test.failure.ignore=true test"
_SOME = '-Dsurefire.failIfNoSpecifiedTests=false -DfailIfNoTests=false -Dtest=$(basename -s .java "$@" | paste -sd,)'
_GRADLE = "--offline --no-daemon --console=plain --continue test"
_GATHER = "; find . -path '*/{}/*' -name 'TEST-*.xml' -exec cat {{}} + > $SOWLOOP_REPORT"


def detect(checkout: Checkout, survey: Survey, found: Detected) -> None:
    """Add a check for each outermost build, and grant what its tool has fetched."""
    builds = sorted({folder for name in ("pom.xml", *_GRADLE_FILES) for folder in checkout.named(name)})
    calls = survey.find(lambda command: command.program.rstrip("w") in ("mvn", "gradle"))
    found.taken.update(calls)
    rewriter = Rewriter(checkout, survey, found, lambda program, _: program)
    for top in (top for top in builds if not any(top.startswith(other) for other in builds if other != top)):
        if any(path.startswith(top) and "/src/main/" in f"/{path}" for path in checkout.tracked):
            modules = literal(top) + "**/" * any(other != top and other.startswith(top) for other in builds)
            call = next((call for call in calls if call.folder == top), assumed("", top))
            draft = DraftCheck(top, "jvm", "", "junit", [f"{modules}src/main/**"], source=call.job.source)
            if checkout.holds(f"{top}pom.xml"):
                _maven(checkout, found, draft, rewriter.suite(call), f"{modules}src/test/**/*Test*.java")
            else:
                _gradle(checkout, found, draft, rewriter.suite(call))
            found.add(draft)
            found.tests.append(f"{modules}src/test/**")


def _maven(checkout: Checkout, found: Detected, draft: DraftCheck, check: Callable[[str], str], alone: str) -> None:
    wrapped = checkout.holds(f"{draft.id}mvnw") and not shutil.which("mvn", path=checkout.env.get("PATH"))
    run, gather = f"{'./mvnw' if wrapped else 'mvn'} {_MAVEN}", _GATHER.format("surefire-reports")
    draft.id, draft.run, draft.select = (
        f"{draft.id}maven",
        check(run) + gather,
        ([alone], check(f"{run} {_SOME}") + gather),
    )
    settings = checkout.home / ".m2/settings.xml"
    found.read += ["~/.m2/repository", *(["~/.m2/wrapper"] if wrapped else [])]
    found.read += [] if holds_credential(settings) else checkout.portable([settings])
    found.protect.append("**/pom.xml")


def _gradle(checkout: Checkout, found: Detected, draft: DraftCheck, check: Callable[[str], str]) -> None:
    """Gradle and its wrapper lock what they read in their home. So it gets a new home, and is started directly."""
    wrapper = checkout.text(f"{draft.id}gradle/wrapper/gradle-wrapper.properties")
    release = re.search(r"(?m)^distributionUrl=.*/([\w.-]+)\.zip", wrapper)
    program = f"~/.gradle/wrapper/dists/{release[1]}/*/*/bin/gradle" if release else "gradle"
    run = f"GRADLE_USER_HOME=$(mktemp -d) GRADLE_RO_DEP_CACHE=~/.gradle/caches {program} {_GRADLE}"
    found.protect += ["**/buildSrc/**"] if checkout.holds(f"{draft.id}buildSrc/") else []
    draft.id, draft.run = f"{draft.id}gradle", check(run) + _GATHER.format("test-results")
    found.read += ["~/.gradle/caches/modules-2", *(["~/.gradle/wrapper/dists"] if release else [])]
