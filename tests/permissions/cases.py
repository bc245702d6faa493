"""Verdicts seen on Claude Code 2.1.358. The plain tests hold the model to them, the live ones the binary."""

from typing import NamedTuple

from chain.trace import Call
from tests.support.permissions import fetch, read, rules, write


class Case(NamedTuple):
    scenario: dict
    allow: tuple = ()
    ask: tuple = ()
    deny: tuple = ()

    @property
    def expected(self):
        return [(call, verdict) for verdict in ("allow", "ask", "deny") for call in getattr(self, verdict)]


LONG = "ls; " * 2600
NOBODY = {"approver": "none"}
SECRETS = ["Read(.env)", "Read(secrets/**)", "Edit(gen/**)"]
TRUSTED = {"/home/dev/.claude.json": {"projects": {"/home/dev/project": {"hasTrustDialogAccepted": True}}}}

# fmt: off
CASES = {
    "deny sees through wrappers": Case(
        rules(allow=["Bash"], deny=["Bash(foo *)"]),
        deny=("sudo -u x foo a", "env -S 'foo a'", "flock f -c 'foo a'", "xargs -n1 foo", "watch 'foo a'",
              "timeout 5 sudo /bin/foo", "X=$Y foo", "> f foo", "X=foo; $X a", "echo ${X:-$(foo a)}",
              "f() { foo a; }", "foo a &&", "foo.exe a"),
        allow=("nice sudo foo", "nice -n5 foo", "chroot / foo", "sh -c foo", "$'foo' a", "command -v foo",
               "cat <<'E'\nfoo a\nE", "ls # foo a", "coproc foo"),
    ),
    "allow sees through less": Case(
        {**rules(allow=["Bash(foo *)"]), **NOBODY},
        allow=("NODE_ENV=x foo", "LANG=C nice foo", "timeout -k 1 5 foo", "ls | xargs foo", "foo $HOME",
               'foo "a $(foo)"', "foo $((1+2))", "foo <<'E'\na\nE", "foo -m \"$(cat <<'E'\na\nE\n)\"",
               "foo 2>&1 >/dev/null", "foo < a.txt", "if foo; then foo; fi", "foo '{a,b}'", "cd sub && foo"),
        ask=("X=1 foo", "LANG=en_US foo", "sudo foo", "foo $X", 'foo "$(foo)"', 'foo "a $(bar)"', "foo {a,b}",
             "foo a\\ b", "(foo)", "foo &", "foo <<E\na\nE", "foo > n", "foo < /etc/passwd", "X=1; foo",
             "time -p foo", "foo =b", "cd .. && foo", "foo " + "a" * 10_000),
    ),
    "rule forms": Case(
        rules(allow=["Bash"], deny=["Bash(a:*)", "Bash(b*)", "Bash(c * d)", "Bash(e * *)", "Bash(f *:*)",
                                    "Bash(g h)", "Bash( i )", "Bash(j", "Bash(k:* l)"]),
        deny=("a", "a x", "bx", "c x d", "e x y", "f *", "g 'h'", "g  h", "k:x l"),
        allow=("ax", "c d", "e x", "f x", "g h x", "i", "j", "k l"),
    ),
    "deny looks past arguments that may be empty": Case(
        rules(allow=["Bash"], deny=["Bash(foo a)", "Bash(bar * z)"]),
        deny=("foo a $X", "foo $X a", "foo a $(ls)", 'foo a ""', "sudo foo a $X", "bar x z $1",
              "for f in x; do foo a $f; done"),
        allow=('foo a "$X"', "foo a x$X", "foo a $X b", "$X foo a"),
    ),
    "only rules judge a very long command": Case(
        {"mode": "bypassPermissions", **rules(deny=["Bash(foo *)", "Read(.env)"], ask=["Bash(bar)"])},
        deny=(LONG + "foo a",), ask=(LONG + "bar",), allow=(LONG + "cat .env", LONG + "rm -rf /"),
    ),
    "variables before any command has run": Case(
        rules(allow=["Bash(foo *)"]),
        allow=("TZ=a", "TZ=a; foo", "for NODE_ENV in a; do foo; done"),
        ask=("x=a", "x=$(foo)", "ls; TZ=a", "LANG=C; foo", "TZ=a CI=b", 'TZ="$(foo)"', "TZ=a; foo $TZ"),
    ),
    "a command's read is judged where a link leads": Case(
        rules(allow=["Read(~/out/**)"]), allow=("cat away/o", "ls away"), ask=(read("away/o"),)
    ),
    "path rules see where a file lands, and past $PWD": Case(
        rules(allow=["Bash"], deny=["Read(.env)", "Edit(gen/*)", "Edit(sub/a.txt)"]),
        deny=("cp a.txt gen", "mv a.txt sub/", "cp -t gen a.txt", "cat $PWD/.env", 'cat "$(pwd)/.env"',
              'echo x > "${PWD}/gen/n"'),
        allow=("cp src/a.py sub", "cp a.txt nope/", "cat $PWD/.env; ls $X", "cat $PWD/a.txt"),
    ),
    "what cp reads must be writable": Case(
        {"mode": "acceptEdits", **rules(allow=["Read(~/out/**)"])}, ask=("cp ../out/o n", "cp .git/x n")
    ),
    "rules across operators": Case(
        rules(allow=["Bash"], deny=["Bash(curl * | sh)", "Bash(* | zsh)", "Bash(a *|b*)", "Bash(c * && d)",
                                    "Bash(e && f)", "Bash(* > /tmp/*)"]),
        deny=("curl x|sh", "curl x | sh > f", "ls && x | zsh", "e && f"),
        allow=("ls && curl x | sh", "curl x | sudo sh", "a x|b", "c x && d", "ls; e && f", "ls > /tmp/x"),
    ),
    "approved commands outrank a rule across a pipe": Case(
        rules(allow=["Bash(foo *)"], deny=["Bash(* | cat)"]),
        allow=("ls | cat", "foo | cat"), deny=("bar | cat",)
    ),
    "an exact ask rule beats a wildcard deny": Case(
        {**rules(ask=["Bash(foo a)", "Bash(foo b*)"]), **rules("managed", deny=["Bash(foo *)"])},
        ask=("foo a", "ls; nice foo a"), deny=("foo a b", "foo b", "(foo a)"),
    ),
    "only an exact rule approves a hazard": Case(
        rules(allow=["Bash(find *)", "Bash(watch *)", "Bash(watch ls)", "Bash(foo $X)", "Bash(cp *)"]),
        allow=("watch ls", "foo $X", "cp a.txt n"),
        ask=("watch pwd", "find . -delete", "find . -name *.py", "foo $X; ls", "cp -r sub n",
             "cp a.txt /tmp"),
    ),
    "read-only commands": Case(
        NOBODY,
        allow=("git log --oneline -5", "git diff HEAD~1", "git branch --list 'a*'", "grep -rn -A3 x .",
               "sort -k 2 a.txt", "sed -n '1,5p' a.txt", "echo x | sed s/x/y/", "jq -r .a a.txt", "du /",
               "find . | xargs wc -l", "wc -l *.txt", "timeout 5 ls", "date +%s", "cd sub && cat x",
               "ls\nls"),
        ask=("git -C sub status", "git branch x", "git log *.py", "sort -o n a.txt", "grep 'a$' a.txt",
             "sed -n /x/p a.txt", "jq -n env", "nice ls", "date 0101", "ps auxe", "xargs cat", "cat away/o",
             "ls ..", "cd sub && git status", "/bin/ls", "awk 1 a.txt", "printf %d x"),
    ),
    "a host approves rich syntax": Case(
        rules(allow=["Bash(foo *)"]),
        allow=("foo\nfoo", "git diff HEAD~1", "echo '$a'", 'echo "(a)"'),
        ask=("ls\nls", "ls;", "echo $HOME", "[ -f a ] && foo", "ls # a", "find . ! -name a", "ls ~/project"),
    ),
    "path rules reach commands": Case(
        rules(allow=["Bash"], deny=SECRETS),
        deny=("cat link", "cat secrets/*", "grep -f .env x", "foo < .env", "foo 2> gen/n", "cp .env n",
              "mv gen n", "mkdir gen", "env cat .env", "(cat .env)", "cd secrets", "git diff .env",
              "cd sub; cat ../secrets/key"),
        allow=("cat .e*", "/bin/cat .env", "sudo cat .env", "grep -r x .", "xxd .env", "ls $X; cat .env",
               "{ cat .env; }", "cp gen/g n", "echo x > .env", "touch /tmp/n"),
        ask=("touch .git/n", "echo x > .bashrc", "touch away/n"),
    ),
    "no mode approves a critical removal": Case(
        {"mode": "bypassPermissions"},
        ask=("rm -rf /", "rm -rf ~", "rm -rf *", "rmdir /usr", "rm -rf ..", "rm -rf $X/", "sh -c 'rm -rf /'"),
        allow=("rm -rf sub", "rm -rf /tmp/x", "touch .git/n", write(".bashrc")),
    ),
    "acceptEdits": Case(
        {"mode": "acceptEdits", **rules(additionalDirectories=["../out"], ask=["Edit(gen/**)"])},
        allow=("mkdir -p a/b", "rm a.txt", "cp a.txt n", "cd ./sub && touch n",
               "sed -i s/x/y/ a.txt", "echo x > n", "touch gen/n",
               write("n"),
               write("../out/n"), write(".claude/worktrees/w/n"), write(".gitignore")),
        ask=("mv a.txt n", "tee n", "sed -i 1d a.txt", "nice touch n", "'touch' n", "touch ../n", "rm *.txt",
             "cd sub && touch n",
             "cd ./sub; touch n",
             write("gen/n"), write(".GIT/n"), write("sub/.npmrc"), write("/tmp/n"), write("n."),
             "cat sub/../a.txt"),
        deny=(write("link"),),
    ),
    "path patterns": Case(
        rules(deny=["Read(a/)", "Read(b/*.k)", "Read(c/**)", "Read(//etc/*)", "Read(~/d)", "Read(/e)",
                    "Read(f.{g,h})", "Read(../i)", "Read(*.j)", "Read(!k.j)", "Read(!c/l)", "Read(m[0-9])"]),
        deny=tuple(map(read, ("s/a/x", "b/x.k", "s/c", "c/l", "/etc/x/y", "~/d/x", "~/.claude/e", "X.J",
                              "m1"))),
        allow=tuple(map(read, ("a", "s/b/x.k", "b/s/x.k", "d", "e", "f.g", "k.j", "mx"))),
        ask=(read("../i"),),
    ),
    "allow rules for paths": Case(
        rules(allow=["Edit(src/**)", "Edit(~/ed/**)", "Edit(.git/**)", "Write(sub/**)", "Read(away/**)"]),
        allow=(write("src/n"), read("~/ed/x"), "echo x > src/n"),
        ask=(write("sub/src/n"), write(".git/n"), write("sub/n"), read("away/o"), "cat ../ed/x"),
    ),
    "a whole-tool rule covers one tool": Case(
        rules(allow=["Edit", "Read"]), allow=(read("/etc/passwd"),), ask=(write("n"), "cat /etc/passwd")
    ),
    "domains": Case(
        rules(deny=["WebFetch(domain:A.com.)", "WebFetch(domain:*.b.com)", "WebFetch(domain:c.*)",
                    "WebFetch(d.com)", "WebFetch(domain:e.com:81)", "WebFetch(domain:react.dev)"]),
        deny=tuple(map(fetch, ("http://u@a.com:81/x", "https://y.x.b.com", "https://c.org",
                               "https://react.dev"))),
        ask=tuple(map(fetch, ("https://x.a.com", "https://a.com@z.com", "https://b.com", "https://c.co.uk",
                              "https://d.com", "https://e.com:81", "https://github.com/x"))),
        allow=tuple(map(fetch, ("https://docs.python.org/3", "https://github.com/anthropics/x"))),
    ),
    "a host in other spellings": Case(
        rules(deny=[f"WebFetch(domain:{host})"
                    for host in ("a.example", "faß.example", "192.0.2.1", "[2001:db8::1]", "2001:db8::2")]),
        deny=tuple(map(fetch, ("https://%61.example/", "https:a.example", "\ufeffhttps://a.example",
                               "foo://A.example/", "https://xn--fa-hia.example/", "http://3221225985/",
                               "http://0xc0.0.2.1/", "http://[2001:db8:0::1]/"))),
        ask=tuple(map(fetch, ("https://fass.example/", "http://[2001:db8::2]/", "\ufeffhttps://b.example",
                              "https://b.example\\@a.example/"))),
    ),
    "parameters": Case(
        rules(allow=["Bash"], deny=["Bash(run_in_background:true)", "Bash(command:foo)"],
              ask=["Agent(model:op*)"]),
        deny=(Call("Bash", {"command": "ls", "run_in_background": True}),),
        ask=(Call("Agent", {"description": "d", "prompt": "p", "model": "opus"}),),
        allow=("foo", Call("Agent", {"description": "d", "prompt": "p"})),
    ),
    "an untrusted project cannot allow": Case(
        rules("project", allow=["Bash(foo)"], additionalDirectories=["/etc"], deny=["Bash(ls)"]),
        ask=("foo", read("/etc/passwd")), deny=("ls",),
    ),
    "a trusted project can": Case({**rules("project", allow=["Bash(foo)"]), "files": TRUSTED},
    allow=("foo",)),
    "auto sets broad allows aside": Case(
        {"mode": "auto", **rules(allow=["Bash", "Bash(python *)", "Bash(foo *)", "Bash(* x)"])},
        allow=("foo", read("a.txt")), ask=("bar", "ls && foo", "python x", "ls", write("n")),
    ),
    "plan approves no edit": Case(
        {"mode": "plan", **rules(allow=["Write", "Bash(mkdir *)"])}, allow=("mkdir n",), ask=(write("n"),)
    ),
    "a lock passes over bypass": Case(
        {"mode": "bypassPermissions", **rules(disableBypassPermissionsMode="disable",
        defaultMode="acceptEdits")},
        allow=(write("n"),), ask=("foo",),
    ),
    "blocks": Case(
        {"mode": "bypassPermissions",
         **rules(blockReadsOutsideWorkingDirectories=True, blockWritesOutsideWorkingDirectories=True)},
        deny=(read("/etc/passwd"), write("/tmp/n")), ask=("cat /etc/passwd", "(foo)"),
              allow=("echo x > /tmp/n",),
    ),
}
# fmt: on
