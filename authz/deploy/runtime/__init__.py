"""The runtime: a private interpreter with all the code that decides. It knows no agent."""
