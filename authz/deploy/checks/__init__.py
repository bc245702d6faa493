"""The refusals and warnings of a plan, found by modelling the machine as it would be."""
