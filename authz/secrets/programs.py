"""Where programs take a secret that no name gives away."""

from authz.secrets.names import word_set

#: By program, the flags whose value is a secret. `-p+` only takes it in the same word. After `:`, `,` or `%`,
#: the value is a user's name, that character and the secret. A word after `+` in a key must come first.
_FLAGS = {
    "mysql mysqladmin mysqldump mysqlimport mysqlcheck mysqlshow mysqlsh mysqlpump mariadb mariadb-dump "
    "mariadb-admin 7z 7za 7zz 7zr rar unrar": "-p+ -hp+",
    "sshpass mongo mongosh mongodump mongorestore mongoexport mongoimport cqlsh cypher-shell useradd usermod "
    "twine rdesktop ncftp ncftpget ncftpput psexec login supabase": "-p",
    "zip unzip sqlcmd bcp osql isql tsql ipmitool mosquitto_pub mosquitto_sub": "-P",
    "redis-cli valkey-cli keydb-cli redis-benchmark": "-a",
    "ldapsearch ldapadd ldapmodify ldapdelete ldapwhoami": "-w",
    "ldappasswd": "-w -s -a",
    "slappasswd": "-s",
    "ssh-keygen": "-N -P",
    "snmpget snmpwalk snmpset snmpbulkwalk": "-c -A -X",
    "security+add-generic-password security+add-internet-password": "-w",
    "security+unlock-keychain security+create-keychain": "-p",
    "security+import": "-P",
    "openssl": "-k -K",
    "nuget": "-k -ApiKey",
    "gem+push": "-k --key",
    "doctl": "-t",
    "xfreerdp": "/p:+",
    "curl": "-u: -U: --user: --proxy-user: -E: --cert: -b --cookie --oauth2-bearer",
    "http https xh": "-a: --auth:",
    "ab": "-A: -P:",
    "lftp": "-u,",
    "smbclient rpcclient smbget": "-U% --user%",
    "etcdctl": "--user:",
    "secret secrets secretsmanager put-parameter": "-b --body --value --secret-string --data --plaintext",
    "convertto-securestring": "-String",
}
FLAGS = {key: tuple(flags.split()) for keys, flags in _FLAGS.items() for key in keys.split()}

#: By program, the flags that are named like a secret, and only prompt for one or take its name.
TAKE_NO_SECRET = {
    **dict.fromkeys(
        word_set(
            "psql pgcli pg_dump pg_dumpall pg_restore pg_basebackup createdb createuser dropdb dropuser "
            "vacuumdb reindexdb clusterdb mysql mysqladmin mysqldump mariadb mariadb-dump"
        ),
        ("--password",),
    ),
    **dict.fromkeys(word_set("docker docker-compose podman buildah buildctl nerdctl gcloud"), ("--secret",)),
}

#: Compilers, build tools, schedulers and the like, whose `-p`, `-u` and `auth` mean something else.
TAKE_NO_LOGIN = (
    r"(?:[\w.]++-)*(?:gcc|g\+\+|cc|c\+\+|clang(?:\+\+)?)(?:-[\d.]++)?|nvcc|zig|make|gradlew?|pytest|"
    r"golangci-lint|squeue|sacct|sinfo|journalctl|lsof|lp|tree|cloc|tokei|code|adduser"
)

#: By the words that lead to it, which operand after them is the secret. -1 is the last.
OPERANDS = {
    "htpasswd+-b": -1, "net+user": 1, "net+use": -1, "openssl+passwd": -1, "mkpasswd": -1,
    "wpa_passphrase": 1, "add_user": 1, "change_password": 1, "authenticate_user": 1, "vault+login": 0,
    "mysqladmin+password": 0, "redis-cli+auth": -1, "authtoken": 0, "add-authtoken": 0, "cargo+login": 0,
    "convertto-securestring": 0, "wifi+password": 0, "ansible-vault+encrypt_string": 0, "dscl+-passwd": -1,
    "unseal": 0, "mc+alias": 4, "wandb+login": 0, "snyk+auth": 0,
    "mosquitto_passwd+-b": -1, "bw+unlock": 0, "rclone+obscure": 0, "user-secrets+set": 1,
    "networksetup+-setairportnetwork": 2, "drush+upwd": 1,
}  # fmt: skip

#: A command with one of these words, or pairs of words, takes what it is fed for a secret.
READERS = word_set(
    "sudo+-S su passwd chpasswd smbpasswd htpasswd vncpasswd kinit cryptsetup sshpass ssh-add openconnect "
    "login secret secrets secret-tool keyring secretsmanager pass+insert gopass+insert env+add vault "
    "credential docker-credential convertto-securestring encrypt_string kubeseal"
)
SHELLS = word_set("sh bash zsh dash su ssh eval watch")
#: These only work on text. Any other program may be fed a secret, if that looks like a password.
FILTERS = word_set(
    "awk bc cat column cut echo egrep fold grep head jq perl rev rg sed sort tail tr uniq wc xargs"
)
#: The operands of these are files, patterns and names, even after a word like `password`.
EVERYDAY = word_set(
    "cat cd chmod cp diff egrep export fd find git go grep journalctl ln ls lsof man mkdir mv printenv ps "
    "pytest rg rm rsync systemctl tar touch unset vi vim which"
)
#: A command with one of these names a secret that is stored, and gives none.
LOOKUPS = word_set("get describe delete list show view inspect rm remove unset")
#: In a command with one of these, the values of `name=value` are secrets whatever their names.
STORES = word_set("secret+set secrets+set secrets+create kv+put kv+patch")
#: A name after one of these is followed by its value.
SETTERS = word_set("--arg set setx setenv config env arg put add write set-item setenvironmentvariable")
#: A command that starts with one of these is about a secret, so any word like a password is taken for one.
TOPICS = word_set("config:set login auth signin secret secrets password passwd unlock credentials base64")

#: A text that has none of these words, and no keyword of a secret's name, holds no secret by its place.
TRIGGERS = frozenset(
    {key.partition("+")[0] for key in (*FLAGS, *OPERANDS, *READERS, *STORES, *TOPICS)}
    | {"sqlplus", "-p", "config", "echo", "printf"}
)
#: In lower case, a command without one of these has none of the shapes in `logins`.
LOGIN_HINTS = (
    r" (?:-[ulpw]|/[up])|[:/]\S{1,200}@|log.?[io]n|sign.?[iu]|auth|pass|pw|psk|user|account|admin|regist|"
    r"unlock|unseal|crypt|wi.?fi|wlan|wpa"
)
