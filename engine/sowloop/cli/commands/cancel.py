from argparse import ArgumentParser, Namespace

from sowloop.cli.controlling import order


def configure(parser: ArgumentParser) -> None:
    parser.add_argument("items", metavar="ITEM", nargs="*", help="by default, all that are running")


def run(args: Namespace) -> None:
    order("cancel", args.items)
