"""The `lastword` command. One module for each subcommand."""
