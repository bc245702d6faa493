@id("subagent-cap")
@reason("As many subagents are running as are allowed. Wait for one to finish, or do the work yourself.")
@match("[agents=4] Agent(Explore)")
@no_match("[agents=3] Agent(Explore)")
forbid (principal, action == Action::"spawn", resource)
when { context.runningAgents >= context.maxAgents };

@id("subagent-type-cap")
@reason("As many subagents of this type are running as are allowed. Wait for one, or do the work yourself.")
@match("[running=Plan,plan] Agent(Plan)")
@no_match("[running=Plan,Explore] Agent(Plan)
           [running=Plan,Plan] Agent(Explore)")
forbid (principal, action == Action::"spawn", resource)
when { context.runningOfType >= context.maxOfType };

@id("subagent-model-cap")
@reason("As many subagents are running on this model as are allowed. Wait for one, or use another model.")
@match("[running=Plan:claude-opus-4-1 model=opus] Agent(Explore)")
@no_match("[running=Plan:claude-opus-4-1 model=haiku] Agent(Explore)
           [running=Plan:haiku model=opus] Agent(Explore)")
forbid (principal, action == Action::"spawn", resource)
when { context.runningOfModel >= context.maxOfModel };
