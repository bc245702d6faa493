// Stops: `kill -9 -1`, `kill 0`, `pkill -g`, `pkill -u` with no name
// Lets pass: `kill -9 1234`, `pkill -f vite`
@id("signal-process-group")
@reason("This signals a whole process group or every process. Find the ids of the processes that you started, and signal those.")
@match("kill -9 -1
        sudo kill -- -$PGID
        pkill -g 4410
        pkill -u dev")
@no_match("kill -9 1234
           kill -1 1234
           pkill -f filler
           echo 'kill -9 -1'")
forbid (principal, action == Action::"run", resource)
when { resource.traits.contains("signals-group") };
