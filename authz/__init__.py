"""The final authorizer: every answer is a vote, and deny wins."""
