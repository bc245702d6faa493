"""Checks for mistakes in permission rules, and for ways to evade them."""
