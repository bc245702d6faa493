"""One audit a module: `dead_rule.py` is `dead-rule`.

A module has a docstring, whose first line says what it finds, and `audit(context) -> Iterable[Finding]`.
"""
