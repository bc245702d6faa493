"""`lastword verify`: runs the canary through a real agent, and judges what became of it."""
