// A package manager or a generator that rewrites its own output names no such file, so it does not match.

@id("edit-lockfile")
@reason("Do not edit a lockfile. Change the manifest and let the package manager write it.")
@match("Edit(package-lock.json)
        sed -i s/1.0/2.0/ Cargo.lock
        rm uv.lock")
@no_match("npm install left-pad
           cat yarn.lock
           git restore yarn.lock
           Edit(package.json)")
forbid (principal, action == Action::"write", resource)
when {
  [
    "bun.lock", "bun.lockb", "cargo.lock", "composer.lock", "deno.lock", "flake.lock", "gemfile.lock", "go.sum",
    "gradle.lockfile", "mix.lock", "npm-shrinkwrap.json", "package-lock.json", "package.resolved",
    "packages.lock.json", "pdm.lock", "pipfile.lock", "pixi.lock", "pnpm-lock.yaml", "podfile.lock", "poetry.lock",
    "pubspec.lock", "pylock.toml", "uv.lock", "yarn.lock", ".terraform.lock.hcl"
  ].contains(resource.lowerName)
}
unless { context.program == "git" };

@id("edit-generated-file")
@reason("This file is generated. Change its source and run the generator.")
@match("Edit(api/service_pb2.py)
        Write(src/__generated__/schema.ts)
        echo x >> web/app.min.js")
@no_match("Edit(api/service.proto)
           rm -rf src/__generated__/old
           protoc --python_out=api service.proto")
forbid (principal, action == Action::"write", resource)
when {
  resource.path like "*/__generated__/*" || resource.name like "*.generated.*" || resource.name like "*.gen.*" ||
  resource.name like "*_generated.*" || resource.name like "*.pb.*" || resource.name like "*_pb2.py*" ||
  resource.name like "*_pb2_grpc.py" || resource.name like "*.g.dart" || resource.name like "*.min.js" ||
  resource.name like "*.min.css"
}
unless { context.deletes || ["git", "mkdir"].contains(context.program) };
