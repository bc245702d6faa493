"""The program data is loaded without checks, for speed. These are the checks."""

import doctest
import inspect
import pkgutil
import re
import tomllib
from collections import Counter
from importlib import import_module
from pathlib import Path

import chain.shell
from chain.shell import programs
from chain.shell.catalog import actions_of, function_named, index, program_named, read_data, target_variables
from chain.shell.facts import TARGET_KINDS
from chain.shell.programs import actions, copying, printing, requests
from chain.shell.programs.roles import apply_roles
from chain.shell.targets import STORES

FILES = sorted(Path(chain.shell.__file__).with_name("data").glob("programs/*.toml"))
PAGE = "".join(
    (Path(__file__).parents[2] / page).read_text(encoding="utf-8")
    for page in ("docs/reference/shell.md", "chain/shell/data/README.md")
)
PROGRAMS = [program_named(name) for name in index()]
TABLES = {key: table for file in FILES for key, table in read_data(f"programs/{file.name}").items()}
ROLES = {
    *(
        "text",
        "read",
        "key",
        "write",
        "edit",
        "adjust",
        "delete",
        "take",
        "disk",
        "upload",
        "auth",
        "url",
        "host",
    ),
    *("repository", "reroute", "served", "chdir", "mount", "script", "script-file", "code", "code-file"),
    *("subcommand", "command", "entrypoint", "line", "template", "arguments", "console", "unset"),
}
KEYS = "also flags shared operands subcommands extends traits when style handler targets switches"


def test_no_program_is_described_twice():
    names = Counter(
        name.replace("+", " ")
        for file in FILES
        for key, table in read_data(f"programs/{file.name}").items()
        for name in (key, *table.get("also", "").split())
    )
    assert [name for name, count in names.items() if count > 1] == []


def test_the_index_finds_what_a_toml_parser_finds():
    """It needs `also` to be a table's first key, and no other line to start with a bracket."""
    for key, table in TABLES.items():
        for name in (key, *table.get("also", "").split()):
            found, text = index()[name.replace("+", " ")]
            assert (found, tomllib.loads(text)) == (key, table)


def test_every_source_of_a_target_exists():
    assert {kind for program in PROGRAMS for kind in program.targets} == set(TARGET_KINDS)
    assert {kind for kind in TARGET_KINDS if f"`{kind}`" not in PAGE} == set()
    for program in PROGRAMS:
        assert program.switches.keys() <= STORES.keys()
        for kind, sources in (*program.targets.items(), *program.switches.items()):
            for source in sources.split():
                if source == "saved":
                    assert kind in STORES
                elif source[0] not in "-$=" and source not in ("operand", "unknown"):
                    assert callable(function_named("targets", source))


def test_every_variable_that_a_finder_reads_is_watched():
    code = "".join(file.read_text() for file in Path(chain.shell.__file__).with_name("targets").glob("*.py"))
    assert set(re.findall(r"""variable\(['"](\w+)""", code)) - target_variables() == set()


def test_tables_have_only_known_keys():
    for key, table in TABLES.items():
        assert table.keys() <= set(KEYS.split()), key
        for case in table.get("when", ()):
            assert case.keys() <= {"any", "all", "none", "matching", "valued", "operands", "traits"}, key
            re.compile(case.get("matching", ""))


def test_each_subcommand_can_be_reached():
    for name in index():
        if parent := name.rpartition(" ")[0]:
            assert program_named(parent).is_group, name
            assert program_named(parent).key == parent, name


def test_roles_and_handlers_exist_and_none_is_unused():
    roles = {role for p in PROGRAMS for each in (p, *p.cases) for role in each.roles}
    roles |= {role for p in PROGRAMS for flag in p.flags.values() for role in flag.values}
    assert {role.removesuffix("...") for role in roles} == ROLES
    written = {
        function
        for module in pkgutil.iter_modules(programs.__path__, "chain.shell.programs.")
        for name, function in inspect.getmembers(import_module(module.name), inspect.isfunction)
        if not name.startswith("_") and list(inspect.signature(function).parameters) == ["call"]
    }
    called_by_name = {
        actions.describe_actions,
        actions.describe_script,
        apply_roles,
        copying.unlisted,
        printing.setup,
        requests.requests_deletion,
    }
    named = {function_named("programs", handler) for p in PROGRAMS for handler in p.handlers}
    assert named == written - called_by_name


def test_every_role_trait_and_style_is_in_the_manual():
    traits = {trait for p in PROGRAMS for each in (p, *p.cases) for trait in each.traits}
    styles = {style for p in PROGRAMS for style in p.style}
    assert {word for word in ROLES | traits | styles if f"`{word}`" not in PAGE} == set()


def test_the_tables_of_actions_are_sound():
    folder = Path(chain.shell.__file__).with_name("data") / "actions"
    tables = [each for file in folder.glob("*.toml") for each in read_data(f"actions/{file.name}").items()]
    names = [name for key, table in tables for name in (key, *table.get("also", "").split())]
    assert [name for name, count in Counter(names).items() if count > 1] == []
    for key, table in tables:
        assert table.keys() <= {
            "also",
            "does",
            "verbs",
            "scripts",
            "statements",
            "except",
            "stage",
            "home",
        }, key
        assert all(actions_of(name) == table for name in (key, *table.get("also", "").split())), key
        for pattern in (
            *table.get("does", {}).values(),
            table.get("except", ""),
            table.get("statements", ""),
        ):
            re.compile(pattern)
        for trait in (*table.get("does", ()), *table.get("verbs", "").split()):
            assert f"`{trait}`" in PAGE, key


def test_the_example_in_the_manual_holds():
    example = doctest.DocTestParser().get_doctest(PAGE, {}, "shell.md", None, 0)
    assert doctest.DocTestRunner().run(example) == (0, 7)
