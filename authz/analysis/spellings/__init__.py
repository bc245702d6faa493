"""Tries other spellings of the calls that a policy must match."""
