"""PowerShell and cmd.exe as the same facts as bash. Imported only when a command is in one of them."""
