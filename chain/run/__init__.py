"""Running the chain: middleware dispatch, sec-default, settings hooks and the life of a call."""
