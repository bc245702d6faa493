@id("subagent-cap")
@reason("As many subagents are running as are allowed. Wait for one to finish, or do the work yourself.")
@match("[agents=4] Agent(Explore)")
@no_match("[agents=3] Agent(Explore)")
forbid (principal, action == Action::"spawn", resource)
when { context.runningAgents >= context.maxAgents };
