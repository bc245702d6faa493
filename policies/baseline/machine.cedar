// Stops: Recursive `chmod` or `chown` outside the project; `chmod -R 777 .`
// Lets pass: `chmod -R u+w build`
@id("change-permissions")
@ask
@reason("This changes the mode or owner of a whole tree, and the old ones are lost. Name the files, or get the user's consent.")
@match("sudo chmod -R a+rwx /usr
        chown -R nobody ~
        chmod -R 777 .")
@no_match("chmod -R u+w build
           chmod 600 ~/.ssh/id_rsa")
forbid (principal, action in [Action::"run", Action::"write"], resource)
when {
  (resource is Program && resource.traits.contains("resets-permissions") && !resource.traits.contains("in-scratch")) ||
  (action == Action::"write" && context.recursive && resource.kinds.contains("outside") &&
   ["chmod", "chown", "chgrp", "chattr", "chflags", "setfacl"].contains(context.program))
};

// Stops: Writing in `/etc`, `/usr`, `/boot` and their like; changing accounts; turning the firewall off
// Lets pass: `/usr/local`, apt's sources, a container's own files
@id("change-system")
@ask
@reason("This changes the system's own files, accounts or defenses. Get the user's consent.")
@match("sudo truncate -s 0 /etc/fstab
        Edit(/etc/hosts)
        sudo ufw disable")
@no_match("cat /etc/hosts
           sudo cp tool /usr/local/bin/")
forbid (principal, action in [Action::"run", Action::"write"], resource)
when {
  (resource is Program && resource.traits.contains("changes-system")) ||
  (resource is Path && resource.kinds.contains("system") &&
   !resource.within.containsAny(["claude-settings", "mods", "lastword"]))
}
unless { context has program && ["mkdir", "touch"].contains(context.program) };

// Stops: Shell start-up files, `authorized_keys`, `~/.gitconfig`, git hooks, cron, launchd and systemd
// Lets pass: Reading them, `crontab -l`, `.husky`
@id("change-startup")
@ask
@reason("This changes what runs by itself later, or who can log in. Show the user the change, and get their consent.")
@match("echo 'export A=1' >> ~/.zshrc
        Write(.git/hooks/pre-push)
        crontab -r")
@no_match("source ~/.zshrc
           crontab -l
           Write(dotfiles/.zshrc)")
forbid (principal, action in [Action::"run", Action::"write"], resource)
when {
  (resource is Program && resource.traits.contains("changes-startup")) ||
  (resource is Path && resource.kinds.contains("startup"))
}
unless { context has program && ["mkdir", "touch", "chmod"].contains(context.program) };

// Stops: `killall node`, `pkill claude`, `kill $PPID`, `reboot`, stopping sshd
// Lets pass: `pkill -f 'node server.js'`
@id("stop-agent-or-machine")
@ask
@reason("This stops the machine, or every process of a kind that includes this session. Stop only what you started, by its id.")
@match("killall node
        kill -9 $PPID
        sudo reboot")
@no_match("pkill -f 'node server.js'
           shutdown -c")
forbid (principal, action == Action::"run", resource)
when { resource.traits.containsAny(["stops-agent", "stops-machine"]) };
