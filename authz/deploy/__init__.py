"""Installs lastword on a machine, or in a bundle: make a plan, check it, apply it, and verify the result."""
