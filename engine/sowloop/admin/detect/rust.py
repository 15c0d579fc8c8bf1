"""Rust: `cargo test`, offline, on the crates that cargo has already fetched."""

import re
from pathlib import Path

from sowloop.admin.checkout import Checkout, literal
from sowloop.admin.ci import Survey
from sowloop.admin.ci.shell import known, values
from sowloop.admin.detect import linters
from sowloop.admin.detect.found import Detected, DraftCheck
from sowloop.admin.detect.rewrite import Rewriter, assumed
from sowloop.sandbox.layout import holds_credential


def detect(checkout: Checkout, survey: Survey, found: Detected) -> None:
    """Add a check for each Cargo workspace, and grant the fetched crates and the `target` folder."""
    crates = checkout.named("Cargo.toml")
    outermost = [crate for crate in crates if not any(crate.startswith(other) for other in crates if other != crate)]
    rewriter = Rewriter(checkout, survey, found, lambda program, _: program)
    calls = survey.find(lambda command: re.match(r"cargo (\+\S+ )?(test|nextest run)", command.line))
    found.taken.update(calls)
    for top in outermost:
        members = [crate for crate in crates if crate.startswith(top) and (checkout.root / crate / "src").is_dir()]
        sources = [f"{literal(crate)}src/**" for crate in members] or checkout.sources((".rs",), top)
        if not sources:
            continue
        call = next((call for call in calls if call.folder == top), assumed("cargo", top))
        check = rewriter.suite(call)
        features = [f"--features {names}" for names in values(known(call.args), "--features|-F")]
        features = ["--all-features"] if "--all-features" in call.args else features
        run = " ".join(["cargo test --workspace --no-fail-fast", *features])
        files = [f"{literal(crate)}tests/*.rs" for crate in members if checkout.holds(f"{crate}tests/")]
        select = (files, check(f"""{run} $(basename -s .rs "$@" | sed 's/^/--test /')""")) if files else None
        found.add(DraftCheck(f"{top}cargo", "rust", check(run), "cargo", sources, select, call.job.source))
        found.tests += [f"{literal(crate)}tests/**" for crate in members]
        found.cache += checkout.portable([checkout.root / checkout.env.get("CARGO_TARGET_DIR", f"{top}target")])
        lock = f"{top}Cargo.lock"
        if checkout.ignores(lock):
            found.read.append(literal(lock))
        elif lock not in checkout.tracked:
            found.notes.append(f"Commit or ignore {lock}: cargo writes it, which is a change outside the scope.")
        if "CARGO_TARGET_DIR" not in checkout.env and not checkout.ignores(f"{top}target/"):
            found.notes.append(f"Add {top}target/ to .gitignore: cargo writes it, which is a change outside the scope.")
        # Never the whole folder: credentials.toml is there.
        home = Path(checkout.env.get("CARGO_HOME", checkout.home / ".cargo"))
        settings = [file for file in (home / "config.toml", home / "config") if not holds_credential(file)]
        found.read += checkout.portable([home / "registry", home / "git", *settings])
    if any(check.language == "rust" for check in found.checks):
        linters.add(rewriter, "rust")
