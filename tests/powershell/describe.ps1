# Parses each text in a JSON file, and runs none. Also lists the aliases and the parameters of the named cmdlets.
using namespace System.Management.Automation.Language
param($File)
$asked = Get-Content -Raw $File | ConvertFrom-Json
$parsed = foreach ($each in $asked.texts) {
    $errors = $null
    $tree = [Parser]::ParseInput($each.Substring(1), [ref]$null, [ref]$errors)
    if ($errors) { @{ valid = $false }; continue }
    $commands = @()
    $methods = $files = 0
    foreach ($node in $tree.FindAll({ $true }, $true)) {
        if ($node -is [CommandAst]) {
            $words = foreach ($word in $node.CommandElements) {
                if ($word -is [StringConstantExpressionAst]) { $word.Value } else { '' }
            }
            $commands += , @($words)
        }
        elseif ($node -is [InvokeMemberExpressionAst]) { $methods++ }
        elseif ($node -is [FileRedirectionAst]) { $files++ }
    }
    @{ valid = $true; commands = $commands; methods = $methods; files = $files }
}
$aliases = @{}
Get-Alias | ForEach-Object { $aliases[$_.Name] = $_.Definition }
$cmdlets = @{}
Get-Command -CommandType Cmdlet, Function -Name ($asked.cmdlets | ForEach-Object { "$_*" }) | ForEach-Object {
    $switches = @{}
    foreach ($parameter in (Get-Command $_.Name).Parameters.Values) {
        foreach ($name in @($parameter.Aliases) + $parameter.Name) { $switches[$name.ToLower()] = $parameter.SwitchParameter }
    }
    $cmdlets[$_.Name] = $switches
}
@{ parsed = @($parsed); aliases = $aliases; cmdlets = $cmdlets } | ConvertTo-Json -Depth 6 -Compress -EscapeHandling EscapeNonAscii
