"""One audit a module: `dead_rule.py` is `dead-rule`.

A module has `audit(context) -> Iterable[Finding]`. Its docstring is its section of the manual, and the first
line of that is its summary in SARIF.
"""
