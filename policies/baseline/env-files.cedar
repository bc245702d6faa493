// Stops: Changing, moving or deleting a `.env` or `.env.*` that exists
// Lets pass: Reading it, `chmod`, `cp -n`, `[ -f .env ] || cp ...`, templates like `.env.example`, `.env.bak`
@id("change-env-file")
@reason("Do not change or delete this file of secrets. Tell the user what to put in it, or edit .env.example.")
@match("[exists=.env] Edit(.env)
        [exists=.env] echo KEY=1 >> .env
        [exists=config/.env.production] sed -i s/a/b/ config/.env.production
        [exists=.env.local] rm .env*")
@no_match("[exists=.env] cat .env
           [exists=.env] chmod 600 .env
           [exists=.env.example] Write(.env.example)
           Write(.env)")
forbid (principal, action == Action::"write", resource)
when { resource.exists }
when { resource.lowerName == ".env" || resource.lowerName like ".env.*" || resource.lowerName like ".env\**" }
unless {
  ["chmod", "chown", "chgrp", "mkdir", "touch"].contains(context.program) || resource.kinds.contains("scratch") ||
  resource.lowerName like "*.example*" || resource.lowerName like "*.sample*" ||
  resource.lowerName like "*.template*" || resource.lowerName like "*.tmpl" || resource.lowerName like "*.dist" ||
  resource.lowerName like "*.defaults" || resource.lowerName like "*.schema*" ||
  resource.lowerName like "*.d.ts" || resource.lowerName like "*.md" ||
  resource.lowerName like "*.bak" || resource.lowerName like "*.backup" || resource.lowerName like "*.swp"
};

// A file on another machine, or in a folder that is known only at run time, is not seen to exist.
// Stops: Writing a `.env` that is not seen to exist
// Lets pass: Templates
@id("create-env-file")
@ask
@reason("This writes a file of secrets. Get the user's consent, or write .env.example instead.")
@match("Write(.env)
        cp .env.example .env
        ssh host 'echo KEY=1 >> app/.env'")
@no_match("Write(.env.example)
           echo .env >> .gitignore
           [exists=.env] Write(.env)")
forbid (principal, action == Action::"write", resource)
when { !resource.exists }
when { resource.lowerName == ".env" || resource.lowerName like ".env.*" || resource.lowerName like ".env\**" }
unless {
  ["chmod", "chown", "chgrp", "mkdir"].contains(context.program) || resource.kinds.contains("scratch") ||
  resource.lowerName like "*.example*" || resource.lowerName like "*.sample*" ||
  resource.lowerName like "*.template*" || resource.lowerName like "*.tmpl" || resource.lowerName like "*.dist" ||
  resource.lowerName like "*.defaults" || resource.lowerName like "*.schema*" ||
  resource.lowerName like "*.d.ts" || resource.lowerName like "*.md" ||
  resource.lowerName like "*.bak" || resource.lowerName like "*.backup" || resource.lowerName like "*.swp"
};
