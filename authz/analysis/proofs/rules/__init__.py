"""Proofs about permission rules."""
