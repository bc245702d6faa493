"""The search for calls and orders in which a guard is overridden."""
