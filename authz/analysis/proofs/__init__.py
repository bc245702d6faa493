"""Decides, with no solver, whether some policies or rules hold every call that others do."""
