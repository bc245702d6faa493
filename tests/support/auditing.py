"""Auditing a scenario's machine, through the API or the command."""

from authz.analysis.audit.context import Context
from authz.analysis.audit.registry import run_audits
from authz.cli.main import main
from chain.live.scenario import lay_out, machine_for
from chain.versions import NEWEST

SETTINGS_AUDITS = (
    "ignored-setting",
    "ignored-file",
    "sec-default-missing",
    "mod-not-loaded",
    "sideload-open",
    "writable-policy",
    "version-gap",
)


def findings_for(scenario, root, *ids, version=NEWEST):
    lay_out(scenario, root)
    with Context(machine_for(scenario, root, version)) as context:
        return run_audits(context, *ids)


def grave(findings):
    """The ids of the findings that fail a run by default."""
    return {finding.id for finding in findings if finding.reaches("medium")}


def lastword(capsys, *words):
    status = main([str(word) for word in words])
    return status, *capsys.readouterr()
