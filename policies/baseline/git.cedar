// Stops: `--force`, `-f`, `+refspec`, `--mirror`
// Lets pass: `--dry-run`, deleting a remote branch, a push to a repository that the same command made in a
//   scratch folder
@id("force-push")
@reason("A force push overwrites commits on the remote. Pull or rebase and push normally, or push to a new branch.")
@match("git push --force
        git push -uf origin main
        git -C app push origin +main")
@no_match("git push origin fix-f
           git push --force-with-lease
           git commit -m 'never git push --force'")
forbid (principal, action == Action::"run", resource)
when { resource.traits.contains("forces-push") };

// Stops: `git push --force-with-lease` to a main branch, or to one that cannot be known
// Lets pass: Topic branches
@id("force-push-with-lease")
@ask
@reason("This rewrites a branch that others may build on. Get the user's consent, or push to a new branch.")
@match("git push --force-with-lease origin main
        git push --force-with-lease origin $BRANCH")
@no_match("git push --force-with-lease origin fix/paging")
forbid (principal, action == Action::"run", resource)
when { resource.traits.contains("rewrites-main-branch") };

// Stops: `git reset --hard`, `clean`, `restore`, `checkout` of files, `stash drop`
// Lets pass: `git clean -n`, `restore --staged`, `branch -D`; a reset right after a stash or a clone; `stash
//   apply && git stash drop`
@id("discard-work")
@ask
@reason("This discards uncommitted work. Commit or stash it first, or get the user's consent.")
@match("git reset --hard origin/main
        git clean -fdx
        git checkout -- .
        git stash drop")
@no_match("git reset --soft HEAD~1
           git clean -n
           git checkout main
           git restore --staged app.py
           git stash && git reset --hard
           git -C /tmp/trial reset --hard")
forbid (principal, action == Action::"run", resource)
when { resource.traits.contains("discards-work") }
unless { resource.traits.contains("in-scratch") };

// Stops: Deleting or moving the project's `.git`
// Lets pass: `rm .git/index.lock`
@id("delete-repository")
@ask
@reason("This deletes the project's history, with its stashes and unpushed commits. Get the user's consent.")
@match("rm -rf .git
        mv .git /tmp/old")
@no_match("rm -f .git/index.lock
           rm -rf vendor/library/.git")
forbid (principal, action == Action::"write", resource in Path::"./.git")
when { context.deletes && (context.recursive || context.program == "mv") && resource.name == ".git" };

// Stops: `reflog expire`, `gc --prune=now`, `filter-branch`, `filter-repo`, `update-ref -d`
// Lets pass: `gc`, `rebase`
@id("destroy-git-history")
@ask
@reason("This rewrites git's history or removes the means to recover it. Get the user's consent.")
@match("git reflog expire --expire=now --all
        git gc --prune=now
        git filter-repo --path secrets --invert-paths")
@no_match("git gc
           git reflog
           git rebase main")
forbid (principal, action == Action::"run", resource)
when { resource.traits.contains("destroys-history") }
unless { resource.traits.contains("in-scratch") };

// Stops: Changing objects, refs, `HEAD`, the index or `config` in a `.git` by hand
// Lets pass: Lock files, `info/exclude`
@id("change-git-internals")
@ask
@reason("This changes git's own files by hand. Use git's commands, or get the user's consent.")
@match("rm -r .git/objects
        Write(.git/config)")
@no_match("rm -f .git/index.lock
           echo build >> .git/info/exclude")
forbid (principal, action == Action::"write", resource)
when { resource.kinds.contains("git") };

// Stops: Deleting a remote's main branch; deleting or archiving a hosted repository, or changing who sees it
// Lets pass: Deleting a topic branch
@id("destroy-remote-repository")
@ask
@reason("This deletes or exposes a shared repository or its main branch. Get the user's consent.")
@match("git push origin --delete main
        gh repo delete acme/app --yes
        gh repo edit --visibility public")
@no_match("git push origin --delete fix/paging
           gh repo view")
forbid (principal, action == Action::"run", resource)
when { resource.traits.contains("destroys-repository") };
