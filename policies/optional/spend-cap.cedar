@id("session-spend-cap")
@reason("This session has reached its spending cap, `max_session_usd`. Start a new session to go on.")
@match("[spent=10] ls")
@no_match("[spent=9.99] ls")
forbid (principal, action == Action::"spend", resource)
when { context.sessionCents >= context.maxSessionCents };

@id("daily-spend-cap")
@reason("Today's sessions have reached the spending cap, `max_daily_usd`. It starts over at midnight UTC.")
@match("[spent=1 today=50] ls")
@no_match("[spent=1 today=49.99] ls")
forbid (principal, action == Action::"spend", resource)
when { context.dailyCents >= context.maxDailyCents };

@id("session-spend-ask")
@reason("This session has spent `ask_session_usd`. A yes lets it go on.")
@ask
@match("[spent=5] ls")
@no_match("[spent=4.99] ls")
forbid (principal, action == Action::"spend", resource)
when { context.sessionCents >= context.askSessionCents };

@id("daily-spend-ask")
@reason("Today's sessions have spent `ask_daily_usd`. A yes lets this one go on.")
@ask
@match("[spent=1 today=25] ls")
@no_match("[spent=1 today=24.99] ls")
forbid (principal, action == Action::"spend", resource)
when { context.dailyCents >= context.askDailyCents };
