"""`python -m authz` is the `lastword` command."""

from authz.cli.main import as_process

as_process()
