from argparse import ArgumentParser, Namespace

from sowloop.cli.controlling import order


def configure(parser: ArgumentParser) -> None:
    parser.add_argument("items", metavar="ITEM", nargs="*", help="by default, the whole loop")


def run(args: Namespace) -> None:
    order("resume", args.items)
