"""`python -m authz` is the `lastword` command."""

import sys

from authz.cli.main import main

sys.exit(main())
