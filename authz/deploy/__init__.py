"""Putting the seat on a machine: target -> plan (modelled, then refused or warned of) -> apply -> verify."""
