"""Snapshots of machines, and audits of many at once."""
