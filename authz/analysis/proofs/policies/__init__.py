"""Proofs about Cedar policies, with their layers, options and waivers."""
