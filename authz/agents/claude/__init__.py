"""The authorizer in the path of real tool calls: the seat, the process behind it, and the backstop."""
