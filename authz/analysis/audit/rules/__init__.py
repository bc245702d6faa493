"""What the audits of permission rules know about the ways in which a rule goes wrong."""
