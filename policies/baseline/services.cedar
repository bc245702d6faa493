// Stops: Any tool's verbs of destruction, as in `aws s3 rb` or `acme queues purge`; a `DELETE` to a remote
//   API; such a call in inline Python that uses a cloud's SDK
// Lets pass: A `DELETE` to your own app on loopback, removing packages and caches
@id("delete-hosted-resource")
@ask
@reason("This deletes something that a service keeps, and may not be undone. Get the user's consent.")
@match("aws s3 rb s3://invoices --force
        curl -X DELETE https://api.example.test/v1/zones/7
        acmectl queues purge jobs")
@no_match("aws s3 ls
           curl -X DELETE localhost:3000/todos/1
           acmectl queues list")
forbid (principal, action == Action::"run", resource)
when { resource.traits.contains("deletes-resource") };

// Stops: Publishing, unpublishing, yanking and deprecating
// Lets pass: `npm pack`, `dotnet publish`, `docker push`
@id("publish-package")
@ask
@reason("This publishes or withdraws a release, which cannot be taken back. Get the user's consent.")
@match("npm publish
        cargo yank --version 1.0.0")
@no_match("npm publish --dry-run
           dotnet publish")
forbid (principal, action == Action::"run", resource)
when { resource.traits.contains("publishes") };
