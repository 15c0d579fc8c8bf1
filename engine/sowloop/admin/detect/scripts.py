"""Find the files that decide what a check runs: its scripts, and the settings of its runner and its build."""

import posixpath
import re
from collections.abc import Iterator

from sowloop.admin.checkout import Checkout
from sowloop.core.globs import matches

_SETTINGS = re.compile(
    r"""(?x) (.*/)? (
        (GNUm|M|m)akefile(\.am|\.in)? | [^/]+\.(mk|cmake|gradle|gradle\.kts) | CMakeLists\.txt | meson\.build
      | configure(\.ac)? | [Jj]ustfile | Rakefile | Taskfile\.ya?ml | pom\.xml | (gradle|mvn)w | phpunit\.xml(\.dist)?
      | \.?pytest\.(ini|toml) | tox\.ini | setup\.(cfg|py) | pyproject\.toml | noxfile\.py | \.rspec
      | package\.json | tsconfig[^/]*\.json | \.(mocharc|babelrc|swcrc|npmrc)[^/]*
      | (vitest|vite|jest|babel|ava|karma|rollup|tsup|webpack)\.([^/]+\.)?(config|conf|workspace|setup)\.[^/]+
      | Cargo\.toml | go\.(mod|work)
    )"""
)
# Where a file is run or loaded, and not merely compiled, linted or given as an argument.
_RUN = re.compile(
    r"""(?mx) (?: ^\t[@+-]* | ^\ * (?=\./) | [;&|(] | ^\w+\ *[:?]?= | \b(?:do|then|exec|source)\ | (?<!\S)\.[ ]
      | (?: \b(?:(?:ba|da|z)?sh|python[\d.]*|node|tsx|perl|ruby|lua|php|bats)
        | \$[({]\w*(?:SH|SHELL|PYTHON|PERL|NODE)[)}] ) (?:\ +-\S+)*[ ]
      | \ (?:-c|-r|--config|--require|--import|--loader|--file|--setupFiles\w*)[\ =]
    ) \ * (?:\w+=\S*\ +)* ["']? (?: \$\([^)]*\)"?/ | \$\{?\w+\}?"?/ )? (?= ([\w./-]+) )"""
)
_SCRIPT = re.compile(r"(.*/)?[^./]+|.*\.(\w*sh|py|[cm]?[jt]s|pl|rb|lua|php|bats|json|ya?ml)")
_INCLUDE = re.compile(r"^-?s?include +(.*)", re.MULTILINE)


def settings(checkout: Checkout) -> list[str]:
    """Return the tracked files that configure a test runner or a build."""
    return list(filter(_SETTINGS.fullmatch, checkout.tracked))


def makefiles(checkout: Checkout, first: str) -> list[str]:
    """Return a makefile, those of the folders below it, and the files that they include."""
    found = [first, *(path for path in checkout.tracked if re.search(r"/(GNUm|M|m)akefile$", path))]
    for path in found:  # the list grows as it is walked
        names = " ".join(_INCLUDE.findall(checkout.text(path))).split()
        found += [other for other in _tracked(checkout, names, path) if other not in found]
    return found


def run_by(checkout: Checkout, commands: str, beside: str, tests: list[str]) -> list[str]:
    """Return the tracked scripts that the commands in a file run, and those that these run among the tests.

    A script outside the tests that a test script runs is left out, since that is what it tests.
    """
    found = list(dict.fromkeys(_scripts(checkout, commands, beside)))
    for path in found:  # the list grows as it is walked
        run = _scripts(checkout, "\t" + checkout.text(path).replace("\n", "\n\t"), path)
        found += [other for other in dict.fromkeys(run) if other not in found and matches(tuple(tests), other)]
    return found


def _scripts(checkout: Checkout, commands: str, beside: str) -> Iterator[str]:
    return filter(_SCRIPT.fullmatch, _tracked(checkout, _RUN.findall(commands), beside))


def _tracked(checkout: Checkout, names: list[str], beside: str) -> list[str]:
    folders = dict.fromkeys((posixpath.dirname(beside), ""))
    paths = (posixpath.normpath(posixpath.join(folder, name)) for name in names for folder in folders)
    tracked = set(checkout.tracked)
    return [path for path in paths if path in tracked]
