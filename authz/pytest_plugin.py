"""Fixtures for testing mods, which pytest loads by entry point."""
