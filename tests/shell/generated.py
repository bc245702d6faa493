"""Harmless commands in as many shapes as bash allows. Their only programs are stubs and plain wrappers."""

import shlex

STUBS = ("one", "two", "three")
WRAPPERS = ("bash", "cat", "env", "find", "nice", "nohup", "sh", "timeout", "xargs")

WORDS = r"""a|-f|--long=b|'c d'|"e f"|g\ h|''|"it's"|'say "x"'|$'i\tj'|$'\x41\101'|k"l"'m'|n#o|\#|"#"|{p,q}|r{1..3}
|{s}|{a,{b,c}}d|"{t,u}"|\{v,w}|$|"$"|a$|$v|"$v"|${v}x|$e|"$e"|${e:-z}|"${v:+y}"|${v#v}|${v%%w*}|"${list[@]}"
|${list[1]}|"${list[*]}"|$(echo y z)|"$(echo y z)"|`echo y`|$((1))|"\$v"|"a\b"|\\|é|x=y|!|]]|}|done|$"loc"
|'$(one)'|"\`one\`"|"$(printf '%s-' a b)"|a\⏎b"""
NAMES = ("{}", "{}", "{}", "'{}'", '"{}"', "\\{}", "{}''", "$'{}'", "${{e}}{}", "{}\\\n")
PREFIXES = (
    *(
        "",
        "",
        "",
        "",
        "x=1 ",
        "x='a b' y= ",
        "2>&1 ",
        "env ",
        "env -u x y=1 ",
        "command ",
        "nice -n 1 ",
        "nohup ",
    ),
    *("timeout -s KILL 9 ", "time ", "! ", "echo a b | xargs ", "echo a | xargs -I% ", "builtin command "),
)
#: A and B are commands, and Q is A in quotes.
SHAPES = r"""A; B|A⏎B|A && B|A ¦¦ B|A ¦ B|A ¦& B|A & wait|( A )|((A) )|{ A; }|A # B|A⏎#x\⏎B|A &&⏎⏎B|A ¦⏎B|A \⏎&& B
|if A; then B; fi|if ! A; then :; elif B; then :; else A; fi|for i in 1 2; do A; done|for ((i=0;i<1;i++)) { A; }
|while A; do B; break; done|until ! A; do B; break; done|case x in (y) A;; x¦z) B;& w) A;;& esac|case $(A) in *) B⏎esac
|fN() { A; }; fN|function fN { A; }⏎fN|fN() ( "$@" ); fN two a|: $(A)|: "$(A)"|: "a $(A) b $(B)"|x=$(A)|x=(a $(A))
|: ${e:-$(A)}|: "${e:-"$(A)"}"|: "${e:-'$(one q)'}"|: ${v#$(A)}|: $((1 $(A)))|(( 1 $(A) ))|: $[1 $(A)]|list[1$(A)]=b
|[[ -z $(A) && a =~ (a¦b) ]]|[ -z "$(A)" ]|cat <(A)|: `one a` `two b`|: `one \`two b\``|: "`one \"a b\"`"|cat <<< "$(A)"
|cat <<EN⏎  $(A)⏎EN⏎B|cat <<'EN'⏎$(three never)⏎EN⏎B|cat <<-EN; two b⏎⇥`one a`⏎⇥EN⏎:|cat <<EN 2>&1 ¦ cat⏎ENx⏎'⏎EN⏎B
|cat <<EN <<\FN⏎$(one a)⏎EN⏎x⏎FN⏎B|cat <<EN⏎a\⏎EN⏎$(one a)⏎EN⏎:|: "$(cat <<'EN'⏎) ' "⏎EN⏎)"; B|bash <<'EN'⏎A⏎EN⏎:
|eval Q|bash -c Q|bash -ec Q x y|bash <<< Q|echo Q ¦ bash|printf '%s\n' Q ¦ bash|. <(echo Q)|(trap Q EXIT)|c=Q; eval "$c"
|echo Q > sN; bash sN|sh -c 'one "$1" $2' _ a 'b c'|find . -maxdepth 0 -exec one {} \;|c=one; $c a|c='one a'; $c b
|c=one; if two; then c=three; fi; $c|c=one; two ¦¦ c=three; $c|c=one; (c=two); $c|for c in one two; do $c; done
|c=one; for i in 1 2; do $c; c=two; done|c=(one 'a b'); "${c[@]}"|set -- one a; "$@"|set -- a two b; shift; $1 $2
|c=one; bash -c '$c two'|c=one bash -c '$c two'|c=one; read c <<< two; $c|c=one; printf -v c two; $c|{one,a}
|c=one; gN() { local c=two; }; gN; $c|c=one; gN() { c=two; }; gN; $c|c=one:a; (IFS=:; $c)|: \ #; B|coproc { one a; }; wait
|shopt -s expand_aliases; alias aN='one a'⏎aN b|env -S 'one a' b|(exec one a)|A 2>&1 >&2|>fN A"""
PRELUDE = "v='v w'; e=; list=(a 'b c')\n"
NOISE = (*"'\"\\`$(){}[]#;&|<\n \t!=", "\\\n", "$(", "<<", "${", "((", "))")


def _choices(table):
    return [
        each.replace("⏎", "\n").replace("¦", "|").replace("⇥", "\t")
        for each in table.replace("\n", "").split("|")
    ]


def simple(random):
    name = random.choice(NAMES).format(random.choice(STUBS))
    return random.choice(PREFIXES) + " ".join([name, *random.choices(_choices(WORDS), k=random.randrange(4))])


def command(random, depth):
    if depth == 0:
        return simple(random)
    first, second = command(random, depth - 1), command(random, random.randrange(depth))
    fillings = {"A": first, "B": second, "Q": shlex.quote(first), "N": str(depth)}
    shape = random.choice(_choices(SHAPES))
    return "".join(fillings.get(character, character) for character in shape)


def damaged(random, text):
    """The text with a few characters of syntax added or taken out."""
    for _ in range(random.randint(1, 2)):
        at = random.randrange(len(text) + 1)
        text = text[:at] + random.choice((*NOISE, "", "", "")) + text[at + random.randrange(2) :]
    return text
