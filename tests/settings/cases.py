"""Machines that differ in one thing each. `observed.json` holds what real releases made of them.

Each ends in one harmless call, which stops if a deny rule or a blocking hook is in force.
"""

from tests.settings import cases_files, cases_flags, cases_marketplaces, cases_plugins

CASES = cases_files.CASES | cases_plugins.CASES | cases_marketplaces.CASES | cases_flags.CASES
