@id("old")
@reason("No.")
forbid (principal, action == Action::"fetch", resource);
