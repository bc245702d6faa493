"""PowerShell's syntax tree as pipelines of words."""

from collections.abc import Iterator

from authz.secrets.words import EXPANDED, Pipeline, Stage, Word, places_of
from chain.shell.powershell.syntax import parse, tree

#: A word's text, and the variable that it is.
_Piece = tuple[str, str]


def pipelines_in(text: str) -> list[Pipeline]:
    """Raises InputError if PowerShell could not read the text."""
    return list(_pipelines(parse(text), text))


def _pipelines(node: object, source: str) -> Iterator[Pipeline]:
    if isinstance(node, tree.Pipeline | tree.Assignment):
        source = node.source
    if isinstance(node, tree.Pipeline):
        yield [_stage(stage, source) for stage in node.stages]
    elif isinstance(node, tree.Assignment):
        yield from _assigned(node.target, node.value, source, is_statement=True)
    elif isinstance(node, tree.Table):
        for key, value in node.entries:
            yield from _assigned(key, value, source)
    elif isinstance(node, tree.Access):
        is_login = isinstance(node.target, tree.Type) and "credential" in node.target.name.lower()
        for name, value, *_ in (
            each.arguments for each in node.members if each.arguments and each.arguments[1:]
        ):
            yield from _assigned(tree.Text("password") if is_login else name, value, source)
    for child in node if isinstance(node, tuple) else ():
        if isinstance(child, tuple):
            yield from _pipelines(child, source)


def _assigned(
    target: tree.Node, value: tree.Node, source: str, is_statement: bool = False
) -> Iterator[Pipeline]:
    while isinstance(target, tree.Unary):
        target = target.operand
    text, variable = [
        ("", ""),
        *_pieces(target.members[-1].name if isinstance(target, tree.Access) else target),
    ][-1]
    name = f"{variable.rpartition(':')[2] or text}="
    for word in _words(list(_pieces(value)), source, source.find("=") + 1 if is_statement else 0):
        yield [Stage([word._replace(text=name + word.text, places=[0] * len(name) + list(word.places))])]


def _stage(stage: tree.Stage, source: str) -> Stage:
    files = _words([piece for each in stage.redirects for piece in _pieces(each.target)], source)
    if not isinstance(command := stage.action, tree.Command):
        return Stage([], _words(list(_pieces(command)), source), files)
    pieces = [piece for each in (command.name, *command.arguments) for piece in _pieces(each) or [("", "")]]
    return Stage(_words(pieces, command.source), (), files)


def _pieces(node: object) -> list[_Piece]:
    """The words that a value spells out. What is computed gives none."""
    match node:
        case tree.Text(value):
            return [(value, "")]
        case tree.Variable(name):
            return [("", name)]
        case tree.Parameter(name, value):
            return [(f"-{name}", ""), *_pieces(value)]
        case tree.Group(items) | tree.Template(items):
            return [piece for item in items for piece in _pieces(item)]
        case tree.Unary(_, operand):
            return _pieces(operand)
        case tree.Pipeline((tree.Stage(action, _),)):
            return _pieces(action)
    return []


def _words(pieces: list[_Piece], source: str, at: int = 0) -> list[Word]:
    words = []
    for text, variable in pieces:
        places = places_of(text, source, at, len(source))
        at = places[-1] + 1 if places else at
        words.append(
            Word(text or EXPANDED, source, places, [variable.rpartition(":")[2]] if variable else ())
        )
    return words
