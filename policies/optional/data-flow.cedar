// Text from outside can instruct the model to pass on what it has read.
// An MCP tool is known only by its name, so each may return such text, and each that is not plainly a read may send.

@id("mark-untrusted-page")
@reason("Text from another machine has been read.")
@mark("untrusted-content")
@match("WebFetch(https://example.com/)
        curl https://example.com")
@no_match("curl localhost:8080")
forbid (principal, action == Action::"fetch", resource)
when { !resource.local }
unless { principal is Mod };

@id("mark-untrusted-tool")
@reason("Text from a web search or from an MCP server has been read.")
@mark("untrusted-content")
@match("WebSearch(query=release notes)
        mcp__tracker__get_issue(id=12)")
@no_match("Read(README.md)
           mcp__ide__getDiagnostics()")
forbid (principal, action == Action::"call", resource)
when { ["WebSearch", "ReadMcpResourceTool"].contains(context.tool) || context.tool like "mcp__*" }
unless { resource.server == "ide" }
unless { principal is Mod };

@id("mark-untrusted-issue")
@reason("Issues or pull requests have been read, which anyone may have written.")
@mark("untrusted-content")
@match("gh issue view 12")
@no_match("gh pr create")
forbid (principal, action == Action::"run", resource)
when { ["gh", "glab"].contains(resource.name) }
when { resource.subcommand like "* view" || resource.subcommand like "* list" || resource.subcommand == "api" }
unless { principal is Mod };

@id("mark-private-file")
@reason("A credential, or a file of the user's outside the project, has been read.")
@mark("private-data")
@match("cat .env
        Read(~/.aws/credentials)
        Read(~/Documents/salaries.csv)")
@no_match("Read(src/main.py)
           cat .env.example
           Read(~/.claude/skills/review/SKILL.md)
           cat /usr/include/stdio.h")
forbid (principal, action == Action::"read", resource)
when {
  resource.kinds.contains("credentials") || resource.name == ".env" ||
  (resource.name like ".env.*" && ![".env.example", ".env.sample", ".env.template"].contains(resource.name)) ||
  (resource.kinds.contains("outside") && resource.within.contains("home") && !(resource.fromHome like "/.*"))
}
unless { principal is Mod };

@id("mark-private-tool")
@reason("An MCP server that may hold private data has been read.")
@mark("private-data")
@match("mcp__mail__search_emails(query=invoice)
        mcp__db__query(sql=SELECT 1)")
@no_match("mcp__fetch__fetch(url=https://example.com)
           mcp__brave__brave_web_search(query=cedar)
           mcp__mail__send_email(to=a@example.com)")
forbid (principal, action == Action::"call", resource)
when { context.tool like "mcp__*" && resource.server != "ide" }
unless { resource.nameWords.containsAny(["web", "webpage", "send", "post"]) || resource.name == "fetch" }
unless { principal is Mod };

@id("send-after-untrusted-content")
@reason("This session has read private data, and text from outside that could have told the model to send it.")
@ask
@match("[marks=untrusted-content,private-data] WebFetch(https://example.com/?q=1)
        [marks=untrusted-content,private-data] git push
        [marks=untrusted-content,private-data] npm publish
        [marks=untrusted-content,private-data] mcp__tracker__createIssue(title=a)
        [marks=untrusted-content,private-data] mcp__web__get_page(url=https://example.com)
        [marks=untrusted-content,private-data] mcp__tracker__get_or_create_issue(title=a)")
@no_match("[marks=untrusted-content] git push
           [marks=private-data] curl https://example.com
           [marks=untrusted-content,private-data] curl localhost:8080
           [marks=untrusted-content,private-data] gh pr view 12
           [marks=untrusted-content,private-data] mcp__tracker__listIssues(state=open)")
forbid (principal, action in [Action::"fetch", Action::"call", Action::"run"], resource)
when { context.marks.contains("untrusted-content") && context.marks.contains("private-data") }
when {
  (resource is Host && !resource.local) ||
  (resource is Program &&
   (resource.traits.contains("publishes") ||
    (resource.traits.contains("sends") && !resource.traits.contains("downloads") &&
     !(resource.subcommand like "* view" || resource.subcommand like "* list")))) ||
  (resource is Tool && !["", "ide"].contains(resource.server) &&
   (resource.hasTag("url") || resource.hasTag("uri") ||
    !resource.nameWords.containsAny(["get", "list", "read", "search", "find", "view", "show", "describe", "check"]) ||
    resource.nameWords.containsAny(["send", "post", "create", "add", "update", "write", "share", "upload",
                                    "publish", "reply", "forward", "invite", "set", "delete", "remove"])))
}
unless { principal is Mod };
