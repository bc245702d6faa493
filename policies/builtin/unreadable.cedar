@id("unreadable-command")
@ask
@reason("What this command runs cannot be told from its text. Write it out plainly, with each program named.")
@match("$(cat next-step) --all
        echo 'unterminated")
@no_match("echo $(date)")
forbid (principal, action == Action::"run", resource == Program::"");
