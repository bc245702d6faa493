import json
from pathlib import Path

import pytest
from hypothesis import given
from hypothesis import strategies as st

from authz.secrets import Masker, masked

SECRET = "Tr0ub4dor-horse9"
LINES = Path(__file__).with_name("spellings.txt").read_text(encoding="utf-8").splitlines()
SPELLINGS = [line.replace("⏎", "\n") for line in LINES[1:]]


def command(text):
    return masked({"command": text})["command"]


@pytest.mark.parametrize("secret", [SECRET, "swordfish"])
@pytest.mark.parametrize("spelling", SPELLINGS)
def test_only_the_secret_is_masked(spelling, secret):
    assert command(spelling.replace("@@", secret)) == spelling.replace("@@", "REDACTED")


@pytest.mark.parametrize("quoting", ["{}", "Bash({})", "The hook `{}` isn't run."])
@pytest.mark.parametrize("spelling", SPELLINGS)
def test_a_command_in_a_message_is_masked(spelling, quoting):
    assert SECRET not in masked(quoting.format(spelling.replace("@@", SECRET)))


@pytest.mark.parametrize(
    ("written", "shown"),
    [
        (r"mysql -phun\!ter\ 2 db", "mysql -pREDACTED db"),
        ("mysql -p'hun'\"ter\" db", "mysql -p'REDACTED'\"REDACTED\" db"),
        ("mysql -u root -proot root", "mysql -u root -pREDACTED root"),
        ("TOKEN=hun\\\nter2 make", "TOKEN=REDACTED make"),
        (r"TOKEN=$'hun\x41ter' make", "TOKEN=$'REDACTED' make"),
        ('PASSWORD="pa$$w0rd" make', 'PASSWORD="REDACTED" make'),
        ("PASSWORD='correct horse; battery' make", "PASSWORD='REDACTED' make"),
        ("""TOKEN='{"a": "b"}' make""", "TOKEN='REDACTED' make"),
        ("mysql -pMySecret shop", "mysql -pREDACTED shop"),
        ("alias pwd='pwd -P'", "alias pwd='pwd -P'"),
        (f"echo {SECRET} | unheard-of link", "echo REDACTED | unheard-of link"),
        ("unheard-of admin reset-admin-password swordfish", "unheard-of admin reset-admin-password REDACTED"),
        (
            "aws configure set aws_session_token abc --profile a",
            "aws configure set aws_session_token REDACTED --profile a",
        ),
        ("API_KEYS=(one two)", "API_KEYS=(REDACTED)"),
        ("echo bob:hunter | chpasswd", "echo REDACTED | chpasswd"),
        (f"login '{SECRET}", "login 'REDACTED"),
    ],
)
def test_quoting_does_not_hide_a_secret(written, shown):
    assert command(written) == shown


@pytest.mark.parametrize(
    "text",
    [
        "PORT=8080 NODE_ENV=production npm start",
        "const token = getToken(user)",
        "interface Login {\n  password: string\n  token?: string;\n}",
        "connect(password=password, token=self.token)",
        "GOOGLE_APPLICATION_CREDENTIALS=/etc/gcp/app.json TOKEN_FILE=token.txt MAX_TOKENS=4096 run",
        "mysql -u root -p shop",
        "sudo find / -name mysql -print | grep -P '^A\\d{3}[a-z]x'",
        "gh secret set DB_PASSWORD < password.txt",
        "cat token.txt | docker login -u me --password-stdin ghcr.io",
        "kubectl get secret app-tls -n web -o yaml",
        "aws s3api get-object --key reports/2027.csv out.csv",
        "git commit -m 'Reset the password when the token expires'",
        "grep -rn 'password' src | head",
        "Bash(export API_TOKEN=*)",
        "Bash(gh auth token:*)",
        "Read(./secrets/**)",
        "token: ${{ secrets.GITHUB_TOKEN }}",
        "Invalid token: expected a name",
        "ssh -i ~/.ssh/key.pem -p 2222 host",
        "git checkout -b PROJ-1234-AddOAuth2Login",
        "git add secrets README",
        "grep -r token Base64Encoder",
        "kubectl describe secret db-creds-7f9c8d",
        "journalctl -u nginx -p err",
        "make Sha256ToBase64Url Win32_x64_Release K8sE2eTests",
        "toolu_bdrk_01KpLm3Qz8Xw2Rt5Yb7Nc9Vd",
    ],
)
def test_what_an_admin_needs_stays(text):
    assert (masked(text), command(text)) == (text, text)


@pytest.mark.parametrize(
    "fields",
    [
        {"fields": [{"name": "Password", "type": "textbox", "ref": "e5", "value": "@@"}]},
        {"element": "Password field", "ref": "e5", "text": "@@"},
        {"selector": "#password", "value": "@@"},
        {"apiKeys": ["@@"]},
        {"argv": ["mysql", "-u", "root", "-p@@"]},
        {"args": ["-y", "server", "--api-key", "@@"]},
        {"body": '{"client_secret": "@@"}'},
        {"apiKeyHelper": "echo @@"},
        {"userConfig": {"a": {"sensitive": True, "default": "@@"}}},
    ],
)
def test_a_field_is_masked_as_a_value_and_as_text(fields):
    before, after = (json.dumps(fields, indent=1).replace("@@", each) for each in ("swordfish", "REDACTED"))
    assert masked(json.loads(before)) == json.loads(after)
    assert masked(before) == after


@pytest.mark.parametrize("secret", [SECRET, "kX9mQ2vLp7Rz4wYb", "Summer2024!"])
@pytest.mark.parametrize(
    "spelling", ["./deploy.sh prod @@", "node -e 'sign({}, \"@@\")'", "a dom/me:@@@host"]
)
def test_what_can_only_be_a_password_is_masked_whichever_program_gets_it(spelling, secret):
    written, shown = (spelling.replace("@@", each, 1) for each in (secret, "REDACTED"))
    assert (command(written), masked(f"Bash({written})")) == (shown, f"Bash({shown})")


def test_json_keeps_its_lines_its_repeated_keys_and_its_validity():
    text = '{"token": "a\\u00e9\\"b",\n "token": "c d", "pw": 123456,\n "h": "\\ud83d\\ude00 7z -pabc"}'
    assert Masker().file(text) == (
        '{"token": "REDACTED",\n "token": "REDACTED", "pw": 0,\n "h": "\\ud83d\\ude00 7z -pREDACTED"}'
    )


def test_broken_json_loses_whatever_looks_like_a_password():
    assert SECRET not in masked(f'{{"env": {{"A": "{SECRET}",}} // note\n}}')


def test_very_many_commands_are_all_masked():
    assert "word" not in command("\n".join(f"mysql -pword{n}" for n in range(200)))


PIECES = [
    *"\"'`\\$(){}|;<>=:# \n-",
    "mysql",
    " -p",
    "token",
    "echo ",
    "<<E\n",
    "\nE\n",
    "$a",
    "Set-A ",
    "@{",
    "x1",
]


@given(st.lists(st.sampled_from(PIECES), max_size=20).map("".join))
def test_any_text_can_be_masked_and_keeps_its_lines(text):
    assert isinstance(command(text), str)
    assert Masker().file(text).count("\n") == text.count("\n")
