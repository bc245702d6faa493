"""Offline questions about a machine: check, audit, diff, fleets and replay."""
