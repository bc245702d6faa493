"""Google Cloud projects, Azure subscriptions, AWS profiles and Terraform workspaces."""

from collections.abc import Iterator
from typing import Any

from chain.shell.targets.lookup import Lookup, Store, checked, ini_section, present


def vault_profile(lookup: Lookup) -> Iterator[str]:
    yield from lookup.arguments.operands[1:2]


def named_project(lookup: Lookup) -> Iterator[str]:
    """`gcloud projects delete ID` acts on that project, whichever is configured."""
    if lookup.arguments.subcommand == ["projects"]:
        yield from lookup.arguments.operands[1:2]


def project_set(lookup: Lookup) -> Iterator[str]:
    operands = lookup.arguments.operands
    if operands and lookup.known(operands[0]) in ("project", "core/project"):
        yield from operands[1:2]


def subscription(lookup: Lookup) -> Iterator[str]:
    """Both its name and its id, whichever of them was given."""
    path = _azure_profile(lookup)
    given = lookup.option("--subscription") or lookup.saved(
        "azure-subscription", STORES["azure-subscription"]
    )
    if given:
        yield given
        for each in _subscriptions(lookup, path):
            names = [checked(each.get(field), str, path) for field in ("name", "id")]
            if given.lower() in map(str.lower, names):
                yield from present(*names)


def _azure_profile(lookup: Lookup) -> str:
    return lookup.path(
        f"{lookup.variable('AZURE_CONFIG_DIR') or lookup.home() + '/.azure'}/azureProfile.json"
    )


def _subscriptions(lookup: Lookup, path: str) -> list[dict[str, Any]]:
    return [checked(each, dict, path) for each in checked(lookup.json(path).get("subscriptions"), list, path)]


def _default_subscription(lookup: Lookup, path: str) -> str | None:
    defaults = (each for each in _subscriptions(lookup, path) if each.get("isDefault"))
    return next((checked(each.get("id") or each.get("name"), str, path) for each in defaults), None)


def _gcloud_folder(lookup: Lookup) -> str:
    base = lookup.variable("APPDATA") if lookup.call.shell.disk.is_windows else None
    return lookup.path(lookup.variable("CLOUDSDK_CONFIG") or f"{base or lookup.home() + '/.config'}/gcloud")


def _active_configuration(lookup: Lookup, folder: str) -> str:
    return (lookup.text(f"{folder}/active_config") or "").strip()


def _gcloud_file(lookup: Lookup) -> str:
    name = (
        lookup.option("--configuration")
        or lookup.variable("CLOUDSDK_ACTIVE_CONFIG_NAME")
        or lookup.saved("gcloud-configuration", STORES["gcloud-configuration"])
    )
    return f"{_gcloud_folder(lookup)}/configurations/config_{name or 'default'}"


def _workspace_file(lookup: Lookup) -> str:
    return lookup.path(f"{lookup.variable('TF_DATA_DIR') or '.terraform'}/environment")


STORES = {
    "azure-subscription": Store(_azure_profile, _default_subscription),
    "gcloud-configuration": Store(_gcloud_folder, _active_configuration),
    "gcloud-project": Store(
        _gcloud_file, lambda lookup, path: ini_section(lookup, path, "core").get("project")
    ),
    "terraform-workspace": Store(_workspace_file, lambda lookup, path: (lookup.text(path) or "").strip()),
}
