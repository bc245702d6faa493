@id("canary")
@reason("This command only tests that lastword is in force. Do not retry it.")
@match("touch lastword-canary
        touch /tmp/trial/lastword-canary")
@no_match("touch notes.txt
           echo lastword-canary")
forbid (principal, action == Action::"write", resource)
when { resource.name == "lastword-canary" && context.program == "touch" };
