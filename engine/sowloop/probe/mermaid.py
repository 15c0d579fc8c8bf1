"""A mode as a Mermaid flowchart."""

import re

from sowloop.model.ontology.modes import Mode

_SHAPES = {"agent": '["{}"]', "command": '[["{}"]]', "human": '{{{{"{}"}}}}'}


def flowchart(mode: Mode) -> str:
    nodes = {name: f"s{number}" for number, name in enumerate(mode.order)}
    lines, links = ["flowchart TD"], []
    for name, node in nodes.items():
        step = mode.steps[name]
        attempts = f", {step.attempts} attempts" if step.attempts > 1 else ""
        lines.append(node + _SHAPES[step.actor].format(f"{_label(name)} ({step.actor}{attempts})"))
        links += [f"{nodes[other]} -->{'|any|' * (step.join == 'any')} {node}" for other in step.after]
        if step.repair:
            links.append(f"{node} <-.->|repair| {nodes[step.repair]}")
        if step.on_failure:
            links.append(f"{node} -.->|on failure| {nodes[step.on_failure]}")
    return "\n    ".join(lines + links) + "\n"


def _label(name: str) -> str:
    """With entity codes, so that a name is only ever text."""
    return re.sub(r"[^\w .,-]", lambda found: f"#{ord(found[0])};", name)
