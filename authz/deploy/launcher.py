"""Installed as `run.py`: `python -I -S run.py MODULE ARG...` runs a module of the copy in `lib/`.

With `-I -S` Python ignores its environment variables, the current folder and every site-packages,
so the standard library and `lib/` are all that can be imported.
"""

import os
import runpy
import sys

if __name__ == "__main__":
    sys.path.append(os.path.join(os.path.dirname(os.path.abspath(__file__)), "lib"))
    runpy.run_module(sys.argv.pop(1), run_name="__main__", alter_sys=True)
