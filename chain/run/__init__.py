"""Running the chain: middleware dispatch, sec-default, settings hooks and the steps of a call."""
