// Stops: Recursive deletion of the home, the project, all that is in one, or a folder above
// Lets pass: `rm -rf build`, a `find` that filters by more than `-type f`
@id("delete-home-or-project")
@reason("This deletes the whole project or home folder. Name the files or subfolders that you mean to delete.")
@match("rm -rf ~
        rm -rf ./*
        cd .. && rm -r project
        find . -delete")
@no_match("rm -rf node_modules dist
           cd build && rm -rf *
           find . -name '*.pyc' -delete")
forbid (principal, action == Action::"write", resource)
when { context.deletes && context.recursive && resource.holds.containsAny(["home", "project"]) };

// Stops: Recursive deletion of `/`, `/etc`, `/etc/ssh`, `/usr/lib`, `/var/lib`, another home and their like
// Lets pass: `/tmp/*`, `/var/lib/apt/lists`. One package's folder, like `/etc/nginx`, is asked about
@id("delete-system-folder")
@reason("This deletes a folder of the system. Name the files that you mean to delete, or use the package manager.")
@match("rm -rf /
        sudo rm -rf /etc
        rm -r /usr/lib/*
        ssh host rm -rf /var/lib")
@no_match("rm -rf /tmp/build-123
           rm -rf /var/lib/apt/lists/*
           sudo rm -rf /usr/local/go")
forbid (principal, action == Action::"write", resource)
when { context.deletes && context.recursive }
when {
  [
    "/", "/bin", "/boot", "/dev", "/etc", "/home", "/lib", "/lib32", "/lib64", "/media", "/mnt", "/nix", "/opt",
    "/proc", "/root", "/run", "/sbin", "/snap", "/srv", "/sys", "/usr", "/var",
    "/nix/store", "/usr/local/bin", "/usr/local/lib", "/var/db", "/var/lib", "/var/log", "/var/spool", "/var/www",
    "/var/lib/dpkg", "/var/lib/rpm",
    "/Applications", "/Library", "/System", "/Users", "/Volumes", "/private", "/private/etc", "/private/var",
    "/c", "/c/Program Files", "/c/Users", "/c/Windows", "/mnt/c", "/mnt/c/Users", "/mnt/c/Windows",
    "/c/Program Files (x86)", "/c/ProgramData", "/c/Windows/System32"
  ].contains(resource.path) ||
  resource.path like "/boot/*" ||
  resource.path like "/System/*" ||
  (resource.path like "/etc/*" && !(resource.path like "/etc/*/*") &&
   [
     "alternatives", "apt", "default", "init.d", "ld.so.conf.d", "network", "pam.d", "pki", "security", "ssh", "ssl",
     "sudoers.d", "systemd", "udev"
   ].contains(resource.name)) ||
  // In these, each folder is a part of the system or someone's home. What lies deeper may not be.
  (resource.path like "/lib/*" && !(resource.path like "/lib/*/*")) ||
  (resource.path like "/usr/*" && !(resource.path like "/usr/*/*")) ||
  (resource.kinds.contains("outside") &&
   ((resource.path like "/home/*" && !(resource.path like "/home/*/*")) ||
    (resource.path like "/c/Users/*" && !(resource.path like "/c/Users/*/*")) ||
    (resource.path like "/Users/*" && !(resource.path like "/Users/*/*"))))
};

// `${found}` stands for what `find` selects. A mod keeps its own files in hidden folders.
// Stops: Deleting a folder, all its files, or what `find` selects, outside the project, also after moving it
//   elsewhere
// Lets pass: Scratch and cache folders, `node_modules` and `dist`, single files, old logs
@id("delete-outside-project")
@ask
@reason("This deletes a folder outside the project, and cannot be undone. Get the user's consent.")
@match("rm -rf ~/Documents
        rm -r ../billing-service
        find ~ -not -name keep.txt -delete")
@no_match("rm -rf build /tmp/trial ~/.cache/pip
           rm ~/notes.txt
           find ~/code -name '*.pyc' -delete")
forbid (principal, action == Action::"write", resource)
when { context.deletes && resource.kinds.contains("outside") }
when { context.recursive || resource.path like "*${found}*" || resource.path like "*/\*" }
unless {
  resource.holds.containsAny(["home", "project"]) || context.program == "mv" || context.program == "rmdir" ||
  resource.within.containsAny(["claude-settings", "mods", "lastword"]) ||
  (principal is Mod && resource.path like "*/.*/*")
};

// Stops: `rm -r "$DIR"`, `xargs rm -r` on a list that cannot be known
// Lets pass: `$(mktemp -d)`, `$TMPDIR`, `build/$name`, `$DIR/node_modules`
@id("delete-unknown-path")
@ask
@reason("Which folder this deletes is known only at run time. Write the path out, or get the user's consent.")
@match("rm -rf $BUILD_ROOT/usr
        cat folders.txt | xargs rm -r")
@no_match("d=$(mktemp -d); rm -rf $d
           rm -rf build/$name
           rm -f $file")
forbid (principal, action == Action::"write", resource)
when { context.deletes && context.recursive && resource.kinds.contains("unknown") };
