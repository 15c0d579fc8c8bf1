from argparse import ArgumentParser, Namespace

import shtab

from sowloop.cli.dispatch import configured
from sowloop.cli.table import COMMANDS

_PATHS = {"DIR": shtab.DIRECTORY, **dict.fromkeys(("FILE", "KEY", "KEY.pub", "CHECKPOINT", "SUITE"), shtab.FILE)}


def configure(parser: ArgumentParser) -> None:
    parser.add_argument("shell", choices=["bash", "zsh", "fish"], help="the shell that will read it")


def run(args: Namespace) -> None:
    whole = ArgumentParser(prog="sowloop")
    whole.add_argument("--version", action="store_true", help="print the version")
    commands = whole.add_subparsers()
    for name, (summary, _) in COMMANDS.items():
        for action in configured(commands.add_parser(name, help=summary), name)._actions:
            if paths := _PATHS.get(str(action.metavar or action.dest.upper())):
                vars(action)["complete"] = paths
    print(shtab.complete(whole, args.shell))
