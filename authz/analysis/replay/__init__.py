"""Runs past calls through today's policies and chain."""
