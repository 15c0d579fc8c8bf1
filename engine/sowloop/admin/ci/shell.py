"""Split shell into simple commands, well enough to recognise a test runner. No guard rests on this reading.

Words keep their quotes, so that they can be joined into a command again.
"""

import re
import shlex
from collections.abc import Iterator, Mapping, Sequence

from sowloop.admin.checkout import ROOT

UNKNOWN = "\0"  # stands for a value that only a run would give, such as a secret

_SUBSTITUTION = r"\$\((?:[^()]|\([^()]*+\))*+\)|`[^`]*+`"
_WORD = rf"""(?:'[^']*+'|"(?:\\.|{_SUBSTITUTION}|[^"\\])*+"|{_SUBSTITUTION}|\\.|[^\s;&|()<>'"\\])++"""
_TOKEN = re.compile(rf"#[^\n]*|(?:\d|&)?[<>]+&?[ \t]*(?:{_WORD})?|(?P<word>{_WORD})|(?P<end>[\n;&|()])", re.DOTALL)
_HERE_DOCUMENT = re.compile(r"""<<-? *['"]?(\w+)['"]?([^\n]*)\n(?:.*?^\s*\1$|.*)""", re.DOTALL | re.MULTILINE)
_VARIABLE = re.compile(rf"""^'[^']*'$|\$(\w+|[@*])|\$\{{(\w+|[@*])(?::?[-=]([^}}]*)|[^}}]*)\}}|{_SUBSTITUTION}""")
_KEYWORDS = ("if", "then", "elif", "else", "fi", "while", "until", "do", "done", "!", "{", "}", "esac")
_ROOTS = ("GITHUB_WORKSPACE", "CI_PROJECT_DIR", "TRAVIS_BUILD_DIR")


def split(script: str) -> Iterator[list[str]]:
    """Yield the words of each simple command, whatever branch it is in. A subshell's brackets come as commands too."""
    words: list[str] = []
    for token in _TOKEN.finditer(_HERE_DOCUMENT.sub(r"\2", script.replace("\r", "").replace("\\\n", " ")) + "\n"):
        if token["word"] and (words or token["word"] not in _KEYWORDS):
            words.append(token["word"])
        elif token["end"]:
            yield from filter(None, (words, [token["end"]] if token["end"] in "()" else []))
            words = []


def expand(words: Sequence[str], variables: Mapping[str, str]) -> list[str]:
    """Put in the values of variables, and split the words again. "$@" is the variable `@`, whose words are quoted."""

    def value(found: re.Match[str]) -> str:
        name = (found[1] or found[2] or "").replace("*", "@")
        if found[0].startswith("'") or name in ("PWD", "HOME"):
            return found[0]
        if not name:
            return "$PWD" if found[0] in ("$(pwd)", "`pwd`") else UNKNOWN
        unset = ROOT if name in _ROOTS else UNKNOWN if found[3] is None else found[3]
        return (variables.get(name) or found[3] or variables.get(name, unset))[:2000]

    expanded: list[str] = []
    for word in words:
        text = _VARIABLE.sub(value, "$@" if re.fullmatch(r'"\$(@|\{@\})"', word) else word)
        expanded += [text] if re.match(r"\w+=", word) else re.findall(_WORD, text, re.DOTALL)
    return expanded


def plain(word: str) -> str:
    """Return a word without its quotes."""
    try:
        return " ".join(shlex.split(word)) if re.search(r"""['"\\]""", word) else word
    except ValueError:
        return word


def without(words: Sequence[str], flags: str = "", valued: str = "") -> list[str]:
    """Drop the options that match `flags`, and those that match `valued` together with their values."""
    kept = []
    takes_value = False
    for word in words:
        name = plain(word).partition("=")[0]
        is_value, takes_value = takes_value and not name.startswith("-"), False
        if valued and re.fullmatch(valued, name):
            takes_value = "=" not in word
        elif not (is_value or (flags and re.fullmatch(flags, name))):
            kept.append(word)
    return kept


def values(words: Sequence[str], option: str) -> list[str]:
    """Return each value that is given to the options which match a pattern."""
    found = []
    for word, following in zip(words, [*words[1:], ""], strict=False):
        name, equals, value = word.partition("=")
        if re.fullmatch(option, name):
            found.append(value if equals else following)
    return found


def known(words: Sequence[str]) -> list[str]:
    """Drop each word that holds an unknown value, and the option that it is the value of."""
    kept: list[str] = []
    for position, word in enumerate(words):
        if UNKNOWN not in word:
            kept.append(word)
        elif kept and word[0] != "-" and kept[-1] is words[position - 1] and re.fullmatch(r"--?[\w-]+", kept[-1]):
            kept.pop()
    return kept
