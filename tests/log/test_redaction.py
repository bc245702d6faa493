import json

import pytest
from hypothesis import given
from hypothesis import strategies as st

from authz.log.trimming import MAX_TEXT, Trimmer
from authz.secrets import Masker

SECRET = "hunter2-Xy"


def cleaned(value):
    masker = Masker()
    return masker.value(Trimmer(masker.removed).value(value, "input"), "input"), list(masker.removed)


@pytest.mark.parametrize(
    "template",
    [
        "export DB_PASSWORD={}",
        "PGPASSWORD='{}' psql -h db",
        'API_KEY="{}" make',
        "STRIPE_KEY={} make",
        "MYSQL_PWD={} mysql",
        "GH_TOKEN_2={} gh pr list",
        "deploy --token {} --now",
        "deploy --client-secret={}",
        "curl -H 'Authorization: Bearer {}' https://a.test",
        'curl -H "authorization: Basic {}" https://a.test',
        "curl -H 'X-Api-Key: {}' https://a.test",
        "curl -H 'Cookie: {}' -o out https://a.test",
        "curl -s -u me:{} https://a.test",
        "curl --user 'me:{}' https://a.test",
        "curl 'https://a.test/?access_token={}&page=2'",
        "curl 'https://a.test/?a=1&key={}'",
        """curl -d '{{"password": "{}"}}' a.test""",
        'curl -d "{{\\"apiKey\\":\\"{}\\"}}" a.test',
        "git clone https://me:{}@a.test/r.git",
        "redis-cli -u redis://:{}@a.test",
        "mysql -u root -p{} db",
        "sshpass -p {} ssh host",
        "docker login -u me -p {} a.test",
        "redis-cli -a {} ping",
        "echo {} | docker login --password-stdin",
        "echo '{}' | sudo -S ls",
        "aws configure set aws_secret_access_key {}",
        "npm config set //a.test/:_authToken {}",
        "gh secret set NAME --body {}",
        "kubectl create secret generic a --from-literal=url={}",
        "openssl rsa -passin pass:{}",
        "psql -c \"ALTER USER a PASSWORD '{}'\"",
        "cat > a.yml <<EOF\npassword: {}\nEOF",
        "echo machine a.test login me password {} > ~/.netrc",
    ],
)
def test_a_secret_is_removed_and_the_rest_is_kept(template):
    value, removed = cleaned({"command": template.format(SECRET)})
    assert SECRET not in value["command"]
    assert value["command"] == template.format("REDACTED")
    assert [field for field, _ in removed] == ["input.command"]


@pytest.mark.parametrize(
    "token",
    [
        *(
            prefix + "a1" * 18
            for prefix in ("ghp_", "github_pat_", "sk-ant-", "xoxb-", "glpat-", "npm_", "AIza")
        ),
        "AKIA" + "A1" * 8,
        ".".join(["eyJ" + "a" * 12] * 3),
        "q7Zr2LmX9vB4/tK8wY1nC5dF3gH6jP0sU2aE4iO7",
    ],
)
def test_a_token_is_known_by_its_shape(token):
    assert cleaned(f"use {token} now")[0] == "use REDACTED now"


def test_every_cookie_is_removed():
    for option in ("-b '{}'", "-H 'Cookie: {}'"):
        assert cleaned(f"curl {option.format('a=1; b=2; c=3')}")[0] == f"curl {option.format('REDACTED')}"


def test_a_private_key_is_removed_even_without_its_end():
    begin, end = (f"-----{word} RSA PRIVATE KEY-----" for word in ("BEGIN", "END"))
    assert cleaned(f"{begin}\nabc\ndef=\n{end}")[0] == f"{begin}\nREDACTED\n{end}"
    assert cleaned(f"{begin}\nabc")[0] == f"{begin}\nREDACTED"


@pytest.mark.parametrize(
    "command",
    [
        "git checkout 4b825dc642cb6eb9a060e54bf8d69288fbee4904",
        "git commit -m 'Fix the token refresh' --author=me",
        "mkdir -p src/components/UserProfileSettingsPanel2/tests/fixtures",
        "pytest tests/test_auth.py::test_password_reset -k token",
        "docker run -p 8080:80 -u 1000:1000 app",
        "ssh -p 22 me@host && git clone ssh://git@a.test:22/r.git",
        'curl -H "Authorization: Bearer $TOKEN" http://localhost:3000/@me',
        "TOKEN=$(cat token.txt) make",
        'read -p "Password: " answer',
        "sort --key=2 a && pip install scikit-learn sk-learn-contrib-lightning",
        "cat /tmp/8d5698a7-fae9-4ecd-a6e2-a7508aeca431.jsonl",
    ],
)
def test_ordinary_commands_are_left_alone(command):
    assert cleaned(command) == (command, [])


@pytest.mark.parametrize(
    "command",
    [
        'TOKEN="a$(git push -f)"',
        "TOKEN=a;git push -f",
        "# -----BEGIN " + "PRIVATE KEY-----\ngit push -f",
        "TOKEN=a`git push -f`",
        "echo cookie:a; git push -f",
        "echo 'token='; git push -f; echo ''",
    ],
)
def test_redaction_hides_no_command(command):
    assert "git push -f" in cleaned(command)[0]


def test_fields_are_removed_by_name_and_listed():
    fields = {
        "file_path": "a",
        "content": "x",
        "auth": {"user": "me"},
        "max_tokens": 5,
        "edits": [{"new_string": "y"}],
    }
    value, removed = cleaned(fields)
    assert value == {
        **fields,
        "content": "REDACTED",
        "auth": "REDACTED",
        "edits": [{"new_string": "REDACTED"}],
    }
    assert removed == [
        ("input.content", "content"),
        ("input.auth", "named-value"),
        ("input.edits.0.new_string", "content"),
    ]


@pytest.mark.parametrize(
    "fields",
    [
        {"argv": ["login", "--password", SECRET]},
        {"env": [{"name": "API_KEY", "value": SECRET}]},
        {"headers": {"Authorization": SECRET}},
        {"path": "notes", "text": SECRET},
    ],
)
def test_a_value_is_known_by_what_stands_beside_it(fields):
    assert json.dumps(cleaned(fields)[0]) == json.dumps(fields).replace(SECRET, "REDACTED")


def test_a_secret_is_removed_wherever_else_it_stands():
    value, _ = cleaned({"description": f"Log in with {SECRET}", "command": f"login --password {SECRET}"})
    assert SECRET not in json.dumps(value)


@pytest.mark.parametrize(
    "value",
    [
        "a " * 3_000_000,
        ["a"] * 1_000_000,
        {str(n): "a " * MAX_TEXT for n in range(200)},
        json.loads("[" * 200 + "]" * 200),
    ],
    ids=["text", "list", "fields", "depth"],
)
def test_bulk_is_cut_and_listed(value):
    copy, removed = cleaned(value)
    assert len(json.dumps(copy)) < 6 * MAX_TEXT
    assert removed[0][1] == "cut"


@given(
    st.recursive(
        st.none() | st.floats() | st.text(), lambda inner: st.dictionaries(st.text(), inner), max_leaves=5
    )
)
def test_any_value_gives_strict_json(value):
    assert json.dumps(cleaned(value)[0], allow_nan=False)
