"""Find the statements of a parsed file, and the nodes that belong to each."""

import re
from collections.abc import Collection, Iterator

from sowloop.analysis.syntax.nodes import Node
from sowloop.analysis.syntax.parsing import SourceFile
from sowloop.analysis.syntax.tests import non_test_nodes

_LISTS = {"unit", "block", "statement_block", "switch_case", "switch_default"}
_LISTS |= {"expression_case", "default_case", "type_case", "communication_case"}
_INERT = re.compile(r".*import.*|use_declaration|package_clause|hash_bang_line|case_clause|empty_statement|label")
_DEFINITION = re.compile(r".*(_definition|_item|_signature)|(?!(lexical|variable|short_var|var|let)_).*_declaration")


def statements_in(source: SourceFile) -> Iterator[Node]:
    """Yield each statement and definition, outer ones first, without imports and inline tests."""
    nodes = (node for unit in source.units() for node in non_test_nodes(unit, source.language))
    return (node for node in nodes if _is_statement(node))


def is_listed(node: Node) -> bool:
    """Say whether a node stands in a list of statements, so that another may be put before it."""
    return bool(node.parent and node.parent.type in _LISTS and node.field in ("", "body"))


def _is_statement(node: Node) -> bool:
    parent = node.parent
    if not parent or node.kind in ("comment", "mark", "block") or node.is_docstring or _INERT.fullmatch(node.type):
        return False
    if is_listed(node):
        return node.type != "export_statement" or bool(node.child("declaration", "value"))
    if (parent.type, node.field) in (("arrow_function", "body"), ("match_arm", "value")):
        return True
    if parent.type == "labeled_statement":  # braces would part a loop from its label
        return False
    unbraced = parent.type == "else_clause" or node.field in ("body", "consequence", "alternative")
    return unbraced and node.type.endswith(("_statement", "if_expression", "elif_clause"))


def is_executed(statement: Node, language: str) -> bool:
    """Say whether a statement runs as a step of the program. A definition doesn't, nor what a compiler works out."""
    if _DEFINITION.fullmatch((statement.child("declaration") or statement).type):
        return False
    if language in ("python", "javascript"):
        return all(outer.type != "ambient_declaration" for outer in statement.around())
    function = next(statement.around("function"), None)
    if not (function and statement.parent):
        return False
    marked = any(node.kind == "mark" and node.end <= statement.start for node in _preceding(statement))
    return not marked and not any(part.type == "function_modifiers" and "const" in part.text for part in function.parts)


def _preceding(node: Node) -> list[Node]:
    siblings = node.parent.parts if node.parent else [node]
    return siblings[: siblings.index(node)][-1:]


def own_nodes(node: Node) -> Iterator[Node]:
    """Yield a statement's nodes, without its comments, its types, its attributes and the statements within it."""
    yield node
    for child in node.parts:
        apart = child.field in ("type", "return_type") or child.kind == "mark" or is_listed(child)
        if child.type == "case_clause" or not (apart or _is_statement(child)):
            yield from own_nodes(child)


def lines_of(node: Node) -> range:
    """Return the numbers of the lines that a node spans."""
    return range(node.line, node.line + node.source.count(b"\n", node.start, node.end) + 1)


def touched_lines(statement: Node, lines: Collection[int]) -> set[int]:
    """Return those of these lines on which a statement itself has code."""
    leaves = (node for node in own_nodes(statement) if node.kind == "string" or not node.children)
    own = {statement.line}.union(*map(lines_of, leaves))
    return {line for line in own if line in lines}


def code_of(source: SourceFile) -> list[tuple[str, str, int]]:
    """Return a form of a file that is the same whatever its comments, docstrings, spacing and inline tests."""
    nodes = (node for unit in source.units() for node in non_test_nodes(unit, source.language) if node.parent)
    return [
        (node.type, node.text if node.kind == "string" or not node.children else node.operator, len([*node.around()]))
        for node in nodes
        if node.kind != "comment"
        and node.type != "attribute_item"
        and not any(each.is_docstring for each in (node, *node.around("string")))
    ]
