"""The options that choose policies."""

import argparse

from authz.agents.claude.policies import load_policies
from authz.cli.options import add_list_option
from authz.policy import Policies
from chain.machine import Machine


def add_policy_options(parser: argparse.ArgumentParser) -> None:
    group = parser.add_argument_group("policies")
    add_list_option(
        group, "--policy", "PATH", "a Cedar file or a folder of them, added to the machine's own; repeatable"
    )
    group.add_argument("--no-baseline", action="store_true", help="leave out the baseline pack")


def policies_from(args: argparse.Namespace, machine: Machine) -> Policies:
    return load_policies(machine, args.policy, baseline=not args.no_baseline)
