"""Lists and hash tables. Many variables may hold one, so its content has an entry of its own in the scope."""

from collections.abc import Iterable

from chain.shell.scope import Changes
from chain.shell.state import Shell
from chain.shell.syntax import ShellLimitError

#: The items of a value. A file stands as its path, and any other object as a placeholder.
Value = tuple[str, ...]
Entries = dict[str, Value]
#: So many of its steps count as one of bash's commands.
_STEPS_PER_COMMAND = 8


class Items(tuple[str, ...]):
    """What a list holds. Whatever is given this very value shares the list."""

    handle: str
    #: Its type: `array`, `arraylist`, `list`, `stack` and so on.
    kind: str


def charge(shell: Shell, steps: int) -> None:
    """PowerShell's work is counted with bash's, so that nesting one in the other gains nothing."""
    try:
        shell.step(0, steps / _STEPS_PER_COMMAND)
    except ShellLimitError:
        raise ShellLimitError("has too much PowerShell to follow") from None


class Heap:
    def __init__(self, shell: Shell) -> None:
        self.shell = shell
        #: By placeholder, each version of each table.
        self.tables: dict[str, Entries] = {}
        #: For each version, the first, which is the table's handle.
        self._handles: dict[str, str] = {}
        self._versions: dict[object, str] = {}
        self._kinds: dict[str, str] = {}
        #: For what outlives the job or the subshell that made it.
        self._latest: dict[str, Value] = {}
        #: Keeps its variables apart from those of bash and of any PowerShell around it.
        self._prefix = f"powershell {shell.depth} "

    def new_list(self, items: Value, kind: str = "array") -> Value:
        handle = self.shell.unknowns.computed(f"list {self.shell.depth}.{len(self._kinds)}", *items)
        self._kinds[handle] = kind
        self.change_list(handle, items)
        return self.current((handle,))

    def new_table(self, choices: Iterable[Entries]) -> Value:
        handle = self._new_version(None, {})
        self.change_table(handle, choices)
        return self.current((handle,))

    def versions(self, table: str) -> list[Entries]:
        """The entries that it may have now."""
        handle = self._handles[table]
        return [self.tables.get(item, {item: (item,)}) for each in self._contents(handle) for item in each]

    def change_table(self, handle: str, choices: Iterable[Entries]) -> None:
        versions: list[Value] = []
        for entries in map(self._as_held, choices):
            # Equal versions are one, or branches would multiply them.
            if (key := (handle, tuple(entries.items()))) not in self._versions:
                self._versions[key] = self._new_version(handle, entries)
            versions.append((self._versions[key],))
        self._put(handle, versions)

    def copied(self, value: Value) -> Value:
        """The same content in a list or a table of its own."""
        if isinstance(value, Items):
            return self.new_list(value, value.kind)
        copies = (
            self.new_table(self.versions(each)) if each in self.tables else (each,)
            for each in self.handles(value)
        )
        return tuple(item for each in copies for item in each)

    def change_list(self, handle: str, *choices: Value) -> None:
        self._put(handle, [self.handles(tuple(each)) for each in choices])

    def handles(self, value: Value) -> Value:
        """The value as a variable holds it."""
        if isinstance(value, Items):
            return (value.handle,)
        if self._handles.keys().isdisjoint(value):
            return value
        return tuple(dict.fromkeys(self._handles.get(item, item) for item in value))

    def is_list(self, handles: Value) -> bool:
        return not self._kinds.keys().isdisjoint(handles)

    def current(self, value: Value) -> Value:
        """The value with what its lists and tables hold now."""
        found = self._resolved(value)
        if isinstance(found, Items) or self._handles.keys().isdisjoint(found):
            return found
        return tuple(self._refreshed(item) if item in self.tables else item for item in found)

    def undecided_objects(self, key: str, path: list[str], *, is_splatted: bool) -> Changes:
        """What each object may hold, on the way from a variable through the members in `path`."""
        found: Changes = {}
        held = {item: None for each in self.shell.scope.choices(key) for item in each or ()}
        for member in (*path, *["*"] * is_splatted, None):
            charge(self.shell, len(held) // 4)
            # A table that is only handed on need not be told apart.
            objects = [
                item for item in held if item in self._kinds or (member is not None and item in self.tables)
            ]
            found |= {
                self._prefix + each: choices for each in objects if (choices := self._contents(each))[1:]
            }
            tables = (table for each in objects if each in self.tables for table in self.versions(each))
            values = (
                each
                for table in tables
                for each in (table.values() if member == "*" else [table.get(member or "", ())])
            )
            held = {item: None for value in values for item in value}
        return found

    def is_object(self, key: str) -> bool:
        return key.removeprefix(self._prefix) in self._latest

    def _put(self, handle: str, choices: list[Value]) -> None:
        self._latest[handle] = choices[-1]
        self.shell.scope.set(self._prefix + handle, *dict.fromkeys(choices))

    def _as_held(self, entries: Entries) -> Entries:
        charge(self.shell, len(entries) // 2)
        return {key: self.handles(value) for key, value in entries.items()}

    def _new_version(self, handle: str | None, entries: Entries, sources: Iterable[str] = ()) -> str:
        items = (item for value in entries.values() for item in value)
        name = f"table {self.shell.depth}.{len(self.tables)}"
        version = self.shell.unknowns.computed(name, *items, *sources)
        self.tables[version], self._handles[version] = entries, handle or version
        return version

    def _contents(self, handle: str) -> tuple[Value, ...]:
        if handle not in self._latest:
            return ((handle,),)
        choices = self.shell.scope.choices(self._prefix + handle)
        return tuple(each for each in choices if each is not None) or (self._latest[handle],)

    def _resolved(self, value: Value) -> Value:
        value = self.handles(value)
        if self._latest.keys().isdisjoint(value):
            return value
        contents = [each for handle in value for each in self._contents(handle)]
        charge(self.shell, sum(map(len, contents)) // 8)
        if len(contents) == 1 and value[0] in self._kinds:
            found = Items(self._with_versions(contents[0]))
            found.handle, found.kind = value[0], self._kinds[value[0]]
            return found
        return self._with_versions(tuple(dict.fromkeys(item for each in contents for item in each)))

    def _with_versions(self, items: Value) -> Value:
        if self._handles.keys().isdisjoint(items):
            return items
        return tuple(
            item for handle in self.handles(items) for each in self._contents(handle) for item in each
        )

    def _refreshed(self, version: str) -> str:
        """A table also has the origins of all that the objects in it hold by now."""
        entries = self.tables[version]
        reached = self._reached([item for value in entries.values() for item in self.handles(value)])
        if not reached:
            return version
        sources = (item for contents in reached.values() for each in contents for item in each)
        charge(self.shell, len(entries))
        entries = {key: self._resolved(each) for key, each in entries.items()}
        return self._new_version(self._handles[version], entries, sources)

    def _reached(self, items: list[str]) -> dict[str, tuple[Value, ...]]:
        """The contents of the lists and tables among the items, and of those in them."""
        found: dict[str, tuple[Value, ...]] = {}
        for item in (pending := list(items)):
            if (handle := self._handles.get(item, item)) in self._latest and handle not in found:
                found[handle] = self._contents(handle)
                for held in (held for each in found[handle] for held in each):
                    pending.append(held)
                    if handle in self.tables:
                        values = self.tables.get(held, {}).values()
                        pending += (each for value in values for each in self.handles(value))
        charge(self.shell, len(found) + len(pending) // 8)
        return found
