"""Checks for settings keys that have no effect, shared by `ignored-setting` and `ignored-file`."""
