"""What the audits of mods share: their hooks, the search for conflicts, and its wording."""
