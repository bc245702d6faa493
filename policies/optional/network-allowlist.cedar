@id("network-allowlist")
@reason("This host is not on the list of allowed hosts. Use one that is, or ask the user to add it.")
@match("curl https://example.test/data
        WebFetch(https://example.com.example.test/)
        git clone git@example.test:team/app.git
        curl $URL")
@no_match("curl https://api.example.com/data
           WebFetch(https://example.com/)
           curl localhost:8080")
forbid (principal, action == Action::"fetch", resource)
unless { resource.local || resource in context.allowedHosts };
