"""Keep the text of users and agents from acting on a service that reads it. Each change is small, and can be seen."""

import re

from sowloop.core.text import visible

_CLOSING = r"\b(?:clos(?:e[sd]?|ing)|fix(?:e[sd]|ing)?|resolv(?:e[sd]?|ing)|implement(?:s|ed|ing)?|reopen(?:s|ed)?)"
_MENTION = (r"(?<![A-Za-z0-9])@(?=[^\s@])", "@ ")

_FORGE = (
    _MENTION,
    (r"([#!&])(?=\d)", r"\1 "),  # an issue, a merge request, an epic
    (r"#(?=(?:close|comment|done|resolve|time)\b)", "# "),  # Jira's smart commits
    (r"(?<![A-Za-z0-9])(GH|GL)-(?=\d)", r"\1 "),
    (r"/(issues|pulls?|merge_requests|work_items|epics)/(?=\d)", r"/\1/ "),
    (rf"({_CLOSING}:? +(?:issues? +)?)((?-i:[A-Z][A-Z0-9_]+)-\d+)", r'\1"\2"'),  # an issue of an outside tracker
    (r"\[([^][]*(?:skip|(?<![a-z])ci(?![a-z])|(?:issue|work_item|epic):)[^][]*)\]", r"(\1)"),
    (r"\bNO_CI\b", "NO CI"),
    (r"\b(witness|skip-checks|on-behalf-of|breaking[ -]change|[a-z-]{1,30}-by)[ \t]*:", r"\1 -"),  # trailers
    (r"\b(this reverts) (commit)", r"\1 the \2"),
)
_CHAT = (
    _MENTION,
    (r"@(?=everyone|here)", "@ "),  # Discord finds these inside a word too
    (r"<(?=\S)", "< "),  # Slack's and Discord's mentions and links, and Teams' HTML
    (r"&(?=#?\w+;)", "& "),
    (r"\](?=[(\[:])", "] "),  # Markdown's links and images
    (r":(?=//)", "[:]"),  # a service fetches a bare address, for its preview
)
# git's autosquash and comments, GitLab's quick actions and drafts, and the tags that `git am` strips.
_COMMAND = re.compile(r"(?i)(fixup|squash|amend)!|(draft|wip)\b[: ]|\(draft\)|[#;/\[>-]")
_CODE_OR_COMMENT = re.compile(r"(?ms)^ {0,3}(`{3,}|~{3,}).*?(?:^ {0,3}\1|\Z)|`[^`\n]+`|(^ {0,3})?<!--.*?(?:(-->)|\Z)")


def as_read(markdown: str) -> str:
    """Return text from a forge as its page shows it: without the HTML comments, which whoever vouched never saw."""

    def shown(found: re.Match[str]) -> str:
        return "" if found[3] or found[2] is not None else found[0]  # an open comment hides only from a line's start

    return visible(_CODE_OR_COMMENT.sub(shown, markdown.replace("\r\n", "\n"))).strip()


def for_forge(text: str) -> str:
    """Rewrite text so that a commit or pull request closes no issue, pings nobody, skips no CI and has no trailer."""
    return _substitute(_FORGE, text)


def as_subject(text: str) -> str:
    """Rewrite a commit's first line as `for_forge` does, and quote it if it starts like a command."""
    text = for_forge(text)
    return f'"{text}"' if _COMMAND.match(text) else text


def for_chat(text: str) -> str:
    """Rewrite text so that it pings nobody and makes no link in Slack, Discord, Teams and the like."""
    return _substitute(_CHAT, text)


def _substitute(rules: tuple[tuple[str, str], ...], text: str) -> str:
    for pattern, replacement in rules:
        text = re.sub(pattern, replacement, text, flags=re.IGNORECASE)
    return text
