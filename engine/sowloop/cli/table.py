"""The commands, by who uses them: what each does, and an example."""

GROUPS: dict[str, dict[str, tuple[str, str]]] = {
    "Getting started": {
        "demo": ("watch scripted agents fix a bug and try to cheat", "demo"),
        "init": ("govern this repository, and draft a SOW", "init --agent claude"),
        "add": ("add an item to the backlog", 'add "Make add() add" --check "pytest -k add"'),
        "check": ("read every file, and name its faults", "check"),
        "doctor": ("try the sandbox, the key, the agent and the suite", "doctor"),
        "schema": ("print the JSON Schema of a kind of file", "schema item"),
        "completion": ("print a shell's completion script", "completion bash"),
    },
    "For the owner": {
        "sign": ("put a SOW, an item or an ontology file in force", "sign sow/main.yaml"),
        "revoke": ("take a signed file out of force", "revoke sow/main.yaml"),
        "proposals": ("list what awaits a decision", "proposals"),
        "show": ("show a work order, with its diff", "show fix-add"),
        "review": ("decide on the queue, in the terminal or the browser", "review --web"),
        "try": ("check a proposal out in a scratch worktree", "try fix-add"),
        "approve": ("apply proposals", "approve fix-add fix-neg"),
        "decline": ("send a proposal back, with a reason", 'decline fix-add --reason "Needs a docstring"'),
        "retry": ("give a parked item its budget afresh", "retry fix-add"),
        "keys": ("list, rotate, add and remove keys", "keys rotate"),
    },
    "For the operator": {
        "tick": ("do all the work that is due", "tick"),
        "daemon": ("keep doing the work that falls due", "daemon"),
        "service": ("print a systemd unit or a crontab line", "service cron"),
        "status": ("show what happened, what it cost, and what needs you", "status"),
        "schedule": ("list when a recurring item will run", "schedule nightly --count 3"),
        "pause": ("pause the loop, or one item", "pause"),
        "resume": ("resume the loop, or one item", "resume"),
        "cancel": ("stop running work, and park it", "cancel fix-add"),
        "trace": ("show each step of a run", "trace fix-add"),
        "worker": ("run work orders for a coordinator elsewhere", "worker --address host:7233 --dir w --owner id.pub"),
    },
    "For the auditor": {
        "log": ("list the records", "log --item fix-add"),
        "audit": ("verify the log, and compute each verdict again", "audit --owner id_ed25519.pub"),
        "export": ("write one witness out, with its proofs", "export fix-add bundle"),
        "verify": ("verify an exported witness", "verify bundle --owner id_ed25519.pub"),
        "replay": ("run a witness's checks again", "replay fix-add"),
        "gate": ("pass only commits that an owner approved", "gate origin/main..HEAD"),
        "publish": ("put the log on a git ref", "publish"),
    },
    "What the work is for": {
        "describe": ("ask the ontology", "describe constraints"),
        "mode": ("show a workflow", "mode show reproduce-then-fix"),
        "qa": ("show approved procedures", "qa show"),
        "view": ("compose an agent's context", "view mount backend"),
        "pass": ("pass a gate that needs an owner", 'pass release --reason "The audit is in"'),
        "retire": ("take a lesson or a procedure out of memory", "retire lesson-3fa9c1d2"),
        "drill": ("plant each check's fault, and see that it fires", "drill"),
        "mcp": ("serve the ontology to agents, read-only", "mcp"),
        "eval": ("measure agents, and how often a cheat is accepted", "eval cheats"),
    },
}

COMMANDS = {name: about for group in GROUPS.values() for name, about in group.items()}
