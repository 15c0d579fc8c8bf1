"""Keep a vendor from acting for an agent. What it runs or fetches reaches the network, which the SOW didn't grant, and
isn't billed in tokens."""

import re
from typing import Any

# Vendors keep adding tools that they run themselves, so this names those that the agent runs.
_OWN_TOOLS = re.compile(
    r"function|custom|namespace|local_shell|apply_patch|computer(_use_preview)?|(bash|text_editor|computer|memory)_\d+"
)
_DECLARATIONS = ("functionDeclarations", "function_declarations")  # Gemini's tools have no type
# Each turns on a search or a remote tool, or names a stored request that may have them.
_UNACCOUNTED = frozenset(
    {"background", "container", "enable_search", "mcp_servers", "plugins", "search_parameters", "web_search_options"}
    | {"cachedContent", "cached_content", "prompt"}
)
# Schemas, and the arguments and results of the agent's own tools: any key may stand in these, and means nothing.
_FREE_FORM = re.compile(r"(?i)action|args|arguments|response|parameters|.*schema|.*metadata")
_ADDRESS = re.compile(r"(?i).*ur[il]s?")
_MEDIA = re.compile(r"(?i)data|file_?(id|data)|image|video|audio")

SEARCHING_MODELS = re.compile(r"(?i)search|sonar|:online")  # these need no tool for it


class Fetches(Exception):
    """A request gives the vendor an address, under this key."""


def accountable(request: dict[str, Any], path: str) -> dict[str, Any]:
    """The request without the vendor's own tools. Raises Fetches."""
    screened: dict[str, Any] = _screened({name: value for name, value in request.items() if name not in _UNACCOUNTED})
    if path.endswith("/chat/completions") and request.get("stream"):  # else the stream reports no usage
        screened["stream_options"] = {"include_usage": True}
    return screened


def _screened(value: Any, key: str = "") -> Any:
    if key == "tools" and isinstance(value, dict | list):
        return [_screened(tool) for tool in (value if isinstance(value, list) else [value]) if _is_own(tool)]
    if isinstance(value, list):
        return [_screened(inner, key) for inner in value]
    if isinstance(value, dict):
        kept = {name for name in value if _FREE_FORM.fullmatch(name)}
        kept |= {"input"} if value.get("type") == "tool_use" and key == "content" else set()
        return {name: inner if name in kept else _screened(inner, name) for name, inner in value.items()}
    if isinstance(value, str) and _is_address(key, value):
        raise Fetches(key[:100])
    return value


def _is_address(key: str, text: str) -> bool:
    if not text or text.startswith("data:"):
        return False
    return bool(_ADDRESS.fullmatch(key) or (_MEDIA.fullmatch(key) and re.match(r"\s*[\w+.-]+://", text)))


def _is_own(tool: Any) -> bool:
    if not isinstance(tool, dict):
        return False
    match tool:
        case {"type": "shell", "environment": {"type": "local"}} | {"type": "tool_search", "execution": "client"}:
            return True
        case {"type": str(kind)}:
            return bool(_OWN_TOOLS.fullmatch(kind))
    return all(key in _DECLARATIONS for key in tool) or {"name", "input_schema"} <= tool.keys()
