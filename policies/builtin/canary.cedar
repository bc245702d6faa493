@id("canary")
@reason("This command only tests that lastword is in force. Do not retry it.")
@match("touch lastword-canary
        touch /tmp/trial/lastword-canary")
@no_match("touch notes.txt
           echo touch lastword-canary")
forbid (principal, action == Action::"run", resource == Program::"touch")
when { resource.line like "* lastword-canary" || resource.line like "*/lastword-canary" };
