"""Rule sets, and calls that are likely to meet them."""

from hypothesis import strategies as st

from chain.trace import Call
from tests.support.permissions import as_call, fetch, read, write

# fmt: off
RULES = [
    "Bash", "Bash(foo *)", "Bash(foo:*)", "Bash(foo a)", "Bash(foo a*)", "Bash(* a)", "Bash(touch *)",
    "Bash(echo *)", "Bash(cat *)", "Bash(git push *)", "Bash(git *)", "Bash(rm *)", "Bash(ls)", "Bash(cd *)",
    "Bash(mkdir:*)", "Bash(sed *)", "Bash(* | cat)", "Read", "Edit", "Write", "Read(.env)", "Read(./.env*)",
    "Read(secrets/**)", "Read(/secrets/**)", "Read(**/*.py)", "Read(~/out/**)", "Read(//etc/**)",
    "Read(sub/)",
    "Edit(gen/**)", "Edit(/src/*.py)", "Edit(*.txt)", "Edit(~/out/**)", "Edit(//tmp/**)", "Write(gen/**)",
    "WebFetch", "WebFetch(domain:a.example)", "WebFetch(domain:*.a.example)", "WebFetch(domain:*)",
]
PATHS = [
    "a.txt", ".env", "sub/.env", "./secrets/key", "secrets", "gen/g", "gen/n", "src/a.py", "link", "away/o",
    "../out/o", "/etc/passwd", "/tmp/n", ".git/config", "sub/../.env", "/home/dev/project/sub/x", "SRC/A.PY",
]
PROGRAMS = [
    "foo", "foo a", "foo a b", "foo 'a'", "git push", "git status", "ls", "echo a", "pwd", "foo $X", "cat {}",
    "head -n 1 {}", "grep -r x {}", "ls -l {}", "touch {}", "rm -f {}", "mkdir -p {}", "tee {}", "wc -l < {}",
    "echo x > {}", "foo >> {}", "sed -n 1p {}", "sed -i s/x/y/ {}", "find {} -name x", "mv a.txt {}",
]
WRAPPERS = [*[""] * 12, "sudo ", "env ", "nice ", "timeout 5 ", "X=1 ", "LANG=C ", "command ", "nohup ",
"/bin/"]
LINES = [
    *["{}"] * 6, "{} && {}", "{}; {}", "{} | {}", "{} || {}", "{}\n{}", "({})", "echo $({})", "{} 2>&1",
    "if {}; then {}; fi", "cd sub && {}",
]
HOSTS = ["a.example", "x.a.example", "A.EXAMPLE.", "b.example", "docs.python.org"]

#: Calls that may really run. None changes what a later one finds, except by `cd`.
HARMLESS = [
    "ls", "pwd", "echo a", "echo a | cat", "foo a", "cat .env", "cat secrets/key", "cat x", "cat ../a.txt",
    "cd sub", "cd /home/dev/project", "touch n", "touch gen/n", "mkdir -p m", "echo x > n.txt", "ls\nls",
    "echo x > /tmp/n", "cat /etc/passwd", "echo $HOME", "(ls)", "timeout 5 touch n", "git status",
    *map(read, ("a.txt", ".env", "/home/dev/project/link", "/home/dev/out/o", "/home/dev/project/src/a.py")),
    *map(write, ("w1.txt", "/home/dev/project/gen/w2", "/tmp/w3", "/home/dev/project/.vscode/w4")),
]
# fmt: on

_permissions = st.fixed_dictionaries(
    {
        "allow": st.lists(st.sampled_from(RULES), min_size=2, max_size=6),
        "deny": st.lists(st.sampled_from([rule for rule in RULES if "(" in rule]), min_size=1, max_size=3),
        "ask": st.lists(st.sampled_from(RULES), max_size=1),
    },
    optional={"additionalDirectories": st.just(["../out"])},
)
_settings = st.fixed_dictionaries({"permissions": _permissions})
scenarios = st.fixed_dictionaries(
    {
        "mode": st.sampled_from(["manual", "acceptEdits", "bypassPermissions", "dontAsk", "plan", "auto"]),
        "user": _settings,
    },
    optional={"project": _settings, "local": _settings, "approver": st.just("none")},
)


def calls(random, count) -> list[Call]:
    """Mostly shell commands, some of them dangerous: ask about them, never run them."""
    pick = random.choice

    def step():
        return pick(WRAPPERS) + pick(PROGRAMS).format(pick(PATHS))

    makers = [
        *[lambda: as_call(pick(LINES).format(step(), step()))] * 7,
        lambda: read(pick(PATHS)),
        lambda: write(pick(PATHS)),
        lambda: fetch(f"https://{pick(HOSTS)}/"),
    ]
    return [pick(makers)() for _ in range(count)]
