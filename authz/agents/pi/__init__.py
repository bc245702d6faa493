"""pi: an extension, the process that it asks, and its tools."""
