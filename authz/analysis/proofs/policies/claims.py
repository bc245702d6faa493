"""What each policy in force objects to, with its layer, its waivers and the readings of a doubtful call.

A policy sees a subcommand in the terms that it names, and asks where a variable, a target or the folder is
in doubt. So a policy covers another only where it does under every such reading: see `authz.policy.readings`.
"""

from collections.abc import Iterable, Iterator
from functools import cached_property
from itertools import islice, product
from typing import NamedTuple

from authz.analysis.proofs import globs
from authz.analysis.proofs.formulas import (
    AtLeast,
    Atom,
    Flag,
    Formula,
    Member,
    Text,
    all_of,
    any_of,
    conjuncts,
    implies,
    like,
    literals_in,
    negated,
    renamed,
    substituted,
)
from authz.analysis.proofs.globs import ANY, OTHER, UndecidedError, between
from authz.analysis.proofs.policies import vocabulary
from authz.analysis.proofs.policies.places import Places
from authz.analysis.proofs.policies.translation import READ_APART, Translator, does_arithmetic
from authz.analysis.proofs.policies.vocabulary import NAMED_SETS, Case
from authz.analysis.proofs.solver import Pool
from authz.policy import Policies
from authz.policy.definitions import Waiver
from authz.policy.policies import InForce
from chain.permissions.wildcards import fits
from chain.shell.facts import OPERATIONS

SUBCOMMAND, *_DOUBTFUL = READ_APART
#: Starts the flag that says of a variable, a kind of target or the folder that it is not known.
UNKNOWN = "unknown:"

#: The subcommand has as many words as one of this program usually has, so that one word can name it.
_AT_DEPTH = Flag("subcommand.at-depth")
_MAX_SUPPOSITIONS = 512
_RELEASE_TRACKS = ("alpha", "beta", "preview")


class Claim(NamedTuple):
    """Where one policy objects at least as strongly as was asked for."""

    entry: InForce
    formula: Formula
    #: The subcommands that it names, as patterns.
    subcommands: frozenset[str]


class PolicySet:
    """The policies in force, translated as they are needed."""

    def __init__(self, policies: Policies) -> None:
        self.policies = policies
        self.places = Places(policies)
        self._claims: dict[tuple[int, Case, str], Claim] = {}
        self._pools: dict[tuple[Case, str], Pool[Claim]] = {}

    @cached_property
    def naming(self) -> dict[str, str]:
        """For each set whose members depend on what the policies look for, a mark of what they do."""
        members = {member for entry in self.policies.in_force for member in entry.policy.members}
        named = {name: {text for of, text in members if f"resource.{of}" == name} for name in NAMED_SETS}
        named["resource.traits"] &= OPERATIONS
        return {name: f"{sorted(texts)}" for name, texts in named.items()}

    def claim(self, entry: InForce, case: Case, level: str) -> Claim:
        """Where the policy denies, at least asks, or marks, as `level` says. Raises UndecidedError."""
        if (key := (id(entry), case, level)) not in self._claims:
            policy = entry.policy
            formula: Formula = False
            if case.action in policy.actions and is_enforced(entry) and level in self._levels(entry):
                waived = any_of(*(self._waives(waiver, entry, case) for waiver in entry.waivers))
                matches = _under_doubt(self.matches(entry, case), entry, level)
                formula = all_of(_applies(entry, case), matches, negated(waived))
            elif does_arithmetic(policy):
                self.matches(entry, case)  # Raises unless it cannot overflow.
            named = _named(entry, "subcommand") if case.resource == "Program" else ()
            self._claims[key] = Claim(entry, formula, frozenset(named))
        return self._claims[key]

    def levels_of(self, entry: InForce, case: Case) -> tuple[str, ...]:
        """What there is to prove. An ask refuses a load or an approval as a deny does."""
        return self._levels(entry)[-1 if case.action in ("approve", "load") else 0 :]

    def mark_layer(self, entry: InForce) -> str:
        """Policies see the marks of their own layer and those above. A draft stands for the managed one."""
        is_draft = entry.layer.name == "given" and all(
            each.name != "managed" for each in self.policies.layers
        )
        return "managed" if is_draft else entry.layer.name

    def _levels(self, entry: InForce) -> tuple[str, ...]:
        by_decision = {"deny": ("deny", "ask"), "ask": ("ask",)}
        return by_decision.get(entry.policy.decision, (f"mark {entry.policy.mark} {self.mark_layer(entry)}",))

    def matches(self, entry: InForce, case: Case) -> Formula:
        return Translator(entry, case, self.places, self.naming, self.mark_layer(entry)).matches()

    def pool(self, case: Case, level: str) -> Pool[Claim]:
        """Every claim that can be translated. One that is left out only makes less provable."""
        if (case, level) not in self._pools:
            claims = self.claims(self.policies.in_force, case, level)
            self._pools[case, level] = Pool((claim.formula, claim) for claim in claims)
        return self._pools[case, level]

    def claims(self, entries: Iterable[InForce], case: Case, level: str) -> Iterator[Claim]:
        for entry in entries:
            if case.action in entry.policy.actions:
                try:
                    yield self.claim(entry, case, level)
                except UndecidedError:
                    continue

    def _waives(self, waiver: Waiver, entry: InForce, case: Case) -> Formula:
        tool, kind = waiver.tool and self.policies.agent.tool_name(waiver.tool), case.resource
        folds_case = self.places.folds_case
        return all_of(
            waiver.user is None or like("context.user", waiver.user),
            waiver.until is None or negated(AtLeast(vocabulary.NOW, round(waiver.until * 1000))),
            not tool
            or (kind != "Mod" and vocabulary.text_fits("context.tool", (tool,), case, folds_case=folds_case)),
            waiver.command is None or (kind == "Program" and like("resource.line", waiver.command)),
            not waiver.host or (kind == "Host" and vocabulary.in_domain(waiver.host)),
            not waiver.project or self.places.holds_project(waiver.project),
            not waiver.path or (kind == "Path" and self.places.waives_resource(waiver.path, entry.roots)),
        )


def is_enforced(entry: InForce) -> bool:
    return not entry.policy.observed and not any(waiver.observes for waiver in entry.waivers)


def premise(claim: Claim, case: Case, now: float) -> Formula:
    """The requests that a claim is about."""
    if case.resource != "Program":
        return all_of(claim.formula, vocabulary.possible_requests(case, now))
    longer = any_of(*(_fits(text) for text in claim.subcommands if " " in text))
    is_deeper = all_of(like(SUBCOMMAND, ANY, " ", ANY), longer)
    return all_of(claim.formula, any_of(_AT_DEPTH, is_deeper), vocabulary.possible_requests(case, now))


def covering(old: Claim, new: Claim, level: str) -> Formula:
    """Where `new` is sure to object to a request that `old` objects to."""
    own, formula, denies = f"{id(new.entry)}:", new.formula, level == "deny"
    if denies and any(atom.name in _DOUBTFUL for atom, _ in literals_in(formula)):
        # Of several values that a variable may have, one policy must deny them all.
        formula = all_of(formula, renamed(implies(old.formula, formula), tuple(_DOUBTFUL), own))
    if not new.subcommands:
        return formula
    # Policies that name the same subcommands see the same one, but a rival reading makes each ask alone.
    whatever_it_sees = renamed(formula, (SUBCOMMAND,), own if denies else f"{sorted(new.subcommands)}:")
    return any_of(whatever_it_sees, all_of(formula, _sees_the_same(old, new, own)))


def _sees_the_same(old: Claim, new: Claim, own: str) -> Formula:
    """Whether `new` is judged on the subcommand that `old` matched, and no other reading makes it ask."""
    names_it = any_of(
        *(
            all_of(_fits(text), " " in text or _AT_DEPTH, text in old.subcommands or _can_be_added(text, new))
            for text in new.subcommands
        )
    )
    if not all(any(_includes(wider, text) for wider in old.subcommands) for text in new.subcommands):
        return names_it
    # Neither names it, so both see the usual subcommand. A rival reading counts if a policy names that.
    old_names_it = any_of(*map(_fits, old.subcommands))
    is_same = old.subcommands == new.subcommands
    rival = implies(all_of(old_names_it, old.formula), is_same and new.formula)
    return any_of(names_it, all_of(is_same or negated(old_names_it), renamed(rival, (SUBCOMMAND,), own)))


def _can_be_added(text: str, new: Claim) -> Formula:
    """A computed subcommand is tried as each pattern's own text, and gcloud's `beta` may be skipped."""
    as_itself = substituted(new.formula, lambda atom: _with_text(atom, SUBCOMMAND, text))
    first = text.partition(" ")[0].split("*")
    names_track = any(fits(first, track) for track in _RELEASE_TRACKS)
    return all_of(as_itself, not names_track or negated(like("resource.name", "gcloud")))


def _includes(wider: str, text: str) -> bool:
    return fits(wider.split("*"), text) and (" " in wider or " " not in text)


def _fits(subcommand: str) -> Formula:
    return Text(SUBCOMMAND, between(subcommand.split("*")))


def _with_text(atom: Atom, name: str, text: str) -> Formula:
    return globs.fits(atom.pattern, text) if isinstance(atom, Text) and atom.name == name else atom


def _named(entry: InForce, field: str) -> list[str]:
    return [text for name, text in entry.policy.mentions if name == field and text]


def _applies(entry: InForce, case: Case) -> Formula:
    layer = entry.layer.name
    if layer not in ("user", "project") or case.action == "approve":
        return True
    if case.action == "load":
        return layer == "user" and like("resource.tier", "user")
    return any_of(negated(vocabulary.is_principal("Mod")), layer == "user" and like("principal.tier", "user"))


def _under_doubt(matches: Formula, entry: InForce, level: str) -> Formula:
    """Values are supposed for what is not known. A policy denies if all of them match, and asks if any do."""
    denies = level == "deny"
    literals = [(atom, sign) for atom, sign in literals_in(matches) if atom.name in _DOUBTFUL]
    if not literals:
        return matches
    if denies and len(_named(entry, "subcommand")) > 1 and len({sign for _, sign in literals}) > 1:
        # Each supposition could then be met by another form of one subcommand, like `i` and `install`.
        for part in conjuncts(matches):
            names = {atom.name for atom, _ in literals_in(part)}
            if SUBCOMMAND in names and not names.isdisjoint(_DOUBTFUL):
                raise UndecidedError("it tests its subcommands and its variables or targets in one `||`")
    named: dict[tuple[str, str], list[str]] = {}
    for name in dict.fromkeys(atom.name for atom, _ in literals):
        for text in _named(entry, name.partition(".")[2]):
            named.setdefault((name, "" if name == "context.cwd" else text[: text.index("=") + 1]), []).append(
                text
            )
    options = [
        [(key, values) for values in dict.fromkeys([(), (key[1] + OTHER,), *zip(texts), tuple(texts)])]
        for key, texts in named.items()
    ]
    suppositions = list(islice(product(*options), _MAX_SUPPOSITIONS + 1))
    if len(suppositions) > _MAX_SUPPOSITIONS:
        raise UndecidedError("it names too many variables and targets")
    found = []
    for supposition in suppositions:
        supposed = {key: values for key, values in supposition if values}
        unknown = all_of(*(Flag(f"{UNKNOWN}{name}:{prefix}") for name, prefix in supposed))
        outcome = _supposing(matches, supposed)
        found.append(implies(unknown, outcome) if denies else all_of(unknown, outcome))
    return all_of(*found) if denies else any_of(*found)


def _supposing(matches: Formula, supposed: dict[tuple[str, str], tuple[str, ...]]) -> Formula:
    def replace(atom: Atom) -> Formula:
        values = [value for (name, _), values in supposed.items() if name == atom.name for value in values]
        if isinstance(atom, Member) and isinstance(atom.value, str):
            return any(fits(atom.value.split("*"), value) for value in values) or atom
        return _with_text(atom, atom.name, values[0]) if values else atom

    return substituted(matches, replace)
