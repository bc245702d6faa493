"""`python -m authz.policy` compiles the shipped packs again."""

from pathlib import Path

from authz.policy import shipped

Path(shipped.COMPILED).write_text(shipped.compile_all(), encoding="utf-8")
