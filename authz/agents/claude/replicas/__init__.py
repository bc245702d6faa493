"""Replicas: copies of guards, run in the Deno host, which say what the engine does not show in time.

The engine lists a `tool.call` guard's failure only after the tool has run, and never asks a guard that
another mod cut off. A replica is fed what the real guard heard, with the answers that its `$` calls got.
"""
