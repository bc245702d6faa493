@id("no-publish")
@reason("Do not publish packages. Open a pull request; the release job publishes.")
@match("npm publish
        cd app && sudo pnpm publish --tag next")
@no_match("npm pack
           echo 'npm publish'")
forbid (principal, action == Action::"run", resource)
when { ["npm", "pnpm"].contains(resource.name) && resource.subcommand == "publish" };

@id("review-migrations")
@ask
@reason("Migrations need the user's review. Say what this one changes.")
@match("Edit(db/migrations/001.sql)
        sed -i s/a/b/ db/migrations/001.sql
        rm -r db")
@no_match("cat db/migrations/001.sql")
forbid (principal, action == Action::"write", resource in Path::"./db/migrations");
