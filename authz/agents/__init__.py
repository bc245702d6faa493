"""The live path. Each folder connects one coding agent to the authorizer."""
