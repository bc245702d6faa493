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

@id("force-push-with-lease")
@ask
@reason("This rewrites the remote branch. Get the user's consent, or push to a new branch.")
@match("git push --force-with-lease origin feature")
@no_match("git push origin feature")
forbid (principal, action == Action::"run", resource)
when { resource.traits.contains("forces-push-with-lease") };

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
           git restore --staged app.py")
forbid (principal, action == Action::"run", resource)
when { resource.traits.contains("discards-work") };

@id("delete-repository")
@ask
@reason("This deletes the project's history, with its stashes and unpushed commits. Get the user's consent.")
@match("rm -rf .git")
@no_match("rm -f .git/index.lock
           rm -rf vendor/library/.git")
forbid (principal, action == Action::"write", resource in Path::"./.git")
when { context.deletes && context.recursive && resource.name == ".git" };
