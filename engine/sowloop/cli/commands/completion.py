from argparse import ArgumentParser, Namespace

import shtab

from sowloop.cli.dispatch import configured
from sowloop.cli.table import COMMANDS


def configure(parser: ArgumentParser) -> None:
    parser.add_argument("shell", choices=["bash", "zsh", "fish"], help="the shell that will read it")


def run(args: Namespace) -> None:
    whole = ArgumentParser(prog="sowloop")
    whole.add_argument("--version", action="store_true")
    commands = whole.add_subparsers()
    for name, (summary, _) in COMMANDS.items():
        configured(commands.add_parser(name, help=summary), name)
    print(shtab.complete(whole, args.shell))
