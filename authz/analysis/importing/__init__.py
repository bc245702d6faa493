"""`policy import`: deny and ask rules as policies."""
