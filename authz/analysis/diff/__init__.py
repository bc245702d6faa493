"""What differs between two set-ups, and which of the differences let more happen."""
