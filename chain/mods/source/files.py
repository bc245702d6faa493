"""A hooks module and the files that it imports, found as Claude Code finds them."""

import os
import posixpath
from collections.abc import Iterator
from pathlib import Path
from typing import NamedTuple

from tree_sitter import Node

from chain.errors import InputError, Place
from chain.files import read_limited
from chain.mods.source import syntax
from chain.mods.source.scopes import Declaration, Scopes, declared_by
from chain.mods.source.summary import Refusal
from chain.mods.source.syntax import field, parts, text

API_MODULE = "claude-code"
#: In the order that they are tried for an import without one.
SUFFIXES = (".ts", ".tsx", ".jsx", ".js", ".mjs", ".cjs", ".mts", ".cts")
_COMPILED_FROM = {".js": (".ts", ".tsx"), ".jsx": (".tsx",), ".mjs": (".mts",), ".cjs": (".cts",)}


class ImportedName(NamedTuple):
    """A name that another file exports. `*` is that file's namespace."""

    specifier: str
    name: str


class File:
    """One parsed file, with what it imports and exports."""

    def __init__(self, key: str, shown: str, source: str) -> None:
        self.key, self.shown, self.source = key, shown, source
        self.data = source.encode()
        self.root = syntax.parse(key, self.data)
        self.scopes = Scopes(self.root, self.data)
        self._uses: dict[Declaration, list[Node]] = {}
        self.specifiers: list[Node] = []
        self.links: dict[str, File] = {}
        self.imported: dict[str, ImportedName] = {}
        self.exported: dict[str, str | ImportedName | Declaration] = {}
        self.exports_all_of: list[str] = []
        for statement in self.root.named_children:
            if statement.type in ("import_statement", "export_statement") and not _is_for_types(statement):
                self._note(statement)

    def place(self, node: Node) -> Place:
        row, column = node.start_point
        return Place(
            self.shown, row + 1, len(self.data[node.start_byte - column : node.start_byte].decode()) + 1
        )

    def mentions(self, name: str, scope: Node) -> Iterator[Node]:
        """Where a variable's name stands under `scope`, other than in a type."""
        if name not in self.source:
            return iter(())
        leaves = syntax.tokens(name, scope, self.data)
        return (leaf for leaf in leaves if leaf.type in syntax.NAMES and not syntax.in_type(leaf))

    def uses(self, declared: Declaration) -> list[Node]:
        """The mentions of a name that refer to this declaration of it."""
        if declared not in self._uses:
            mentions = self.mentions(declared.name, declared.scope)
            self._uses[declared] = [each for each in mentions if self.scopes.refers_to(each, declared)]
        return self._uses[declared]

    def _note(self, statement: Node) -> None:
        source = field(statement, "source")
        specifier = syntax.string_value(source) or ""
        if source:
            self.specifiers.append(source)
        if statement.type == "import_statement":
            for clause in parts(statement):
                for alias, name in _named_in(clause) if clause.type == "import_clause" else ():
                    self.imported[alias] = ImportedName(specifier, name)
        elif declaration := field(statement, "declaration"):
            is_default = syntax.has_token(statement, "default")
            for declared in declared_by(declaration, self.root):
                self.exported["default" if is_default else declared.name] = declared
        elif value := field(statement, "value"):
            unnamed = Declaration(
                "function" if syntax.has_token(value, "function") else "const", "default", self.root, value
            )
            self.exported["default"] = text(value) if value.type == "identifier" else unnamed
        elif syntax.has_token(statement, "*"):
            self.exports_all_of.append(specifier)
        else:
            for alias, name in _named_in(statement):
                self.exported[alias] = ImportedName(specifier, name) if source else name


def _is_for_types(statement: Node) -> bool:
    # The grammar does not know `export type *`, and leaves that word in an error node.
    if any(child.type in ("type", "ERROR") and text(child) == "type" for child in statement.children):
        return True
    clauses = [part for part in parts(statement) if part.type in ("import_clause", "export_clause")]
    names = (name for clause in clauses for part in parts(clause) for name in (part, *parts(part)))
    return any(syntax.has_token(name, "type") for name in names) and not any(_named_in(clauses[0]))


def _named_in(clause: Node) -> Iterator[tuple[str, str]]:
    """Each `name as alias` of an import or an export, alias first."""
    for part in parts(clause):
        if part.type == "identifier":
            yield text(part), "default"
        elif part.type in ("namespace_import", "namespace_export"):
            yield text(parts(part)[0]), "*"
        elif part.type in ("named_imports", "export_clause"):
            yield from _named_in(part)
        elif part.type in ("import_specifier", "export_specifier") and not syntax.has_token(part, "type"):
            name = syntax.key_name(field(part, "name")) or ""
            yield syntax.key_name(field(part, "alias")) or name, name


class Binding(NamedTuple):
    """A declaration, in the file that makes it."""

    file: File
    declared: Declaration

    @property
    def function(self) -> Node | None:
        """The function, if this is one declared at the top of its file or bound there by `const`."""
        kind, _, scope, value, steps, _ = self.declared
        fixed = kind in ("function", "const") and scope.type == "program" and not steps
        return value if fixed and value and value.type in syntax.FUNCTIONS else None


def resolve(file: File, mention: Node) -> Binding | File | None:
    """What a name refers to, through imports: a declaration, a whole file, or nothing of the mod's."""
    if declared := file.scopes.declaration_of(mention):
        return Binding(file, declared)
    imported_name = file.imported.get(text(mention))
    return _resolve_import(file, imported_name, set()) if imported_name else None


def export_of(file: File, name: str, seen: set[tuple[str, str]] | None = None) -> Binding | File | None:
    seen = set() if seen is None else seen
    if (file.key, name) in seen:
        return None
    seen.add((file.key, name))
    target = file.exported.get(name)
    if isinstance(target, str):
        target = file.scopes.declared_in(file.root).get(target) or file.imported.get(target)
    if isinstance(target, Declaration):
        return Binding(file, target)
    sources = [target] if target else [ImportedName(specifier, name) for specifier in file.exports_all_of]
    return next((found for source in sources if (found := _resolve_import(file, source, seen))), None)


def _resolve_import(file: File, imported: ImportedName, seen: set[tuple[str, str]]) -> Binding | File | None:
    source = file.links.get(imported.specifier)
    return source if source is None or imported.name == "*" else export_of(source, imported.name, seen)


class _ImportRefusedError(Exception):
    pass


class Files:
    """Every file that a hooks module reaches. Nothing outside the mod's folder is read."""

    def __init__(self, entry: str, folder: Path, shown: str) -> None:
        self._folder, self._shown = os.path.realpath(folder), shown
        self.by_key: dict[str, File] = {}
        self.refusals: list[Refusal] = []
        self._pending: list[File] = []
        try:
            self._open(entry)
        except _ImportRefusedError as refused:
            self.refusals.append(Refusal(f"cannot load it: {refused}", Place(posixpath.join(shown, entry))))
        for file in self._pending:
            self._link(file)
            self.refusals += _unlinkable(file, is_entry=file.key == entry)

    def _link(self, file: File) -> None:
        for node in file.specifiers:
            specifier = syntax.string_value(node) or ""
            try:
                if specifier != API_MODULE:
                    file.links[specifier] = self._open(self._locate(file.key, specifier))
            except _ImportRefusedError as refused:
                self.refusals.append(Refusal(f"cannot import `{specifier}`: {refused}", file.place(node)))

    def _locate(self, importer: str, specifier: str) -> str:
        if specifier.split("/")[0] not in (".", ".."):
            raise _ImportRefusedError(
                f"a mod imports only its own files, by relative path, and `{API_MODULE}`"
            )
        path = posixpath.normpath(posixpath.join(posixpath.dirname(importer), specifier))
        stem, suffix = posixpath.splitext(path)
        candidates = [
            path,
            *(stem + original for original in _COMPILED_FROM.get(suffix, ())),
            *(path + added for added in SUFFIXES),
            *(posixpath.normpath(f"{path}/index{added}") for added in SUFFIXES),
        ]
        return next((key for key in candidates if os.path.isfile(os.path.join(self._folder, key))), path)

    def _open(self, key: str) -> File:
        if key not in self.by_key:
            self.by_key[key] = File(key, posixpath.join(self._shown, key), self._read(key))
            self._pending.append(self.by_key[key])
        return self.by_key[key]

    def _read(self, key: str) -> str:
        path = Path(os.path.realpath(os.path.join(self._folder, key.replace("\0", "\ufffd"))))
        if not path.is_relative_to(self._folder):
            raise _ImportRefusedError("it is outside the mod's folder")
        if not os.path.isfile(path):
            raise _ImportRefusedError("there is no such file")
        if not key.endswith(SUFFIXES):
            raise _ImportRefusedError(f"its name does not end in {', '.join(SUFFIXES)}")
        try:
            return read_limited(path).decode("utf-8-sig", "replace")
        except (OSError, InputError) as error:
            raise _ImportRefusedError(getattr(error, "strerror", None) or str(error)) from error


def _unlinkable(file: File, *, is_entry: bool) -> Iterator[Refusal]:
    for word in syntax.tokens("import", file.root, file.data):
        keyword = word.parent if word.parent and word.parent.type == "import" else word
        if keyword.type == "import" and syntax.call_of(keyword) and not syntax.in_type(keyword):
            yield Refusal("`import()` is not allowed; use an import declaration", file.place(word))
    for word in () if is_entry else syntax.tokens("await", file.root, file.data):
        if word.type == "await" and not syntax.enclosing_function(word):
            yield Refusal("only the hooks module itself may `await` at its top level", file.place(word))
