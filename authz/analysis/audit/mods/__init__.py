"""What the audits of mods share: who can do what, trials in the model, and their wording."""
