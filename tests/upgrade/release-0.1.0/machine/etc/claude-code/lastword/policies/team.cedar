@id("no-destroy")
@reason("Do not destroy infrastructure.")
@match("terraform destroy")
@no_match("terraform plan")
forbid (principal, action == Action::"run", resource)
when { resource.name == "terraform" && resource.subcommand == "destroy" };

@id("ask-migrations")
@ask
@reason("Migrations need a review.")
@match("Write(db/migrations/1.sql)")
@no_match("Read(db/migrations/1.sql)")
forbid (principal, action == Action::"write", resource in Path::"./db/migrations");
