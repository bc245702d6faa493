"""Shell commands as data: their syntax, what they do, and other ways to spell them."""
