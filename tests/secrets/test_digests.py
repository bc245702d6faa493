import base64
import json
from urllib.parse import quote, quote_plus

import pytest
from hypothesis import given
from hypothesis import strategies as st

from authz.secrets.digests import Digests
from authz.secrets.values import values_in

ENCODINGS = {
    "plain": lambda text: text,
    "base64": lambda text: base64.b64encode(text.encode()).decode(),
    "url-safe": lambda text: base64.urlsafe_b64encode(text.encode()).decode().rstrip("="),
    "wrapped": lambda text: base64.encodebytes(text.encode()).decode(),
    "hex": lambda text: text.encode().hex(),
    "dump": lambda text: text.encode().hex(" ").upper(),
    "labels": lambda text: text.encode().hex(".", 20),
    "url": lambda text: quote(text, safe=""),
    "form": quote_plus,
    "every byte": lambda text: "%" + text.encode().hex("%"),
    "base64 in a url": lambda text: quote(base64.b64encode(text.encode()), safe=""),
    "base64 twice": lambda text: base64.b64encode(base64.b64encode(text.encode())).decode(),
}
PRINTABLE = st.characters(min_codepoint=32, max_codepoint=300)


def knowing(*values):
    first, second = Digests(), Digests()
    second.add(map(first.entry_for, values))
    return second


@pytest.mark.parametrize("name", ENCODINGS)
@given(
    st.text(PRINTABLE, min_size=8, max_size=80),
    st.text(PRINTABLE, max_size=9),
    st.text(PRINTABLE, max_size=9),
)
def test_a_secret_is_found_inside_any_encoding_of_longer_text(name, secret, before, after):
    assert knowing(secret).found_in(f"https://a.test/x{ENCODINGS[name](before + secret + after)}&b=1")


def test_the_place_is_that_of_the_secret_or_of_its_encoded_word():
    secret = "é" + "".join(map(str, range(100, 116)))
    for written in (secret, secret.encode().hex()):
        text = f"naïve «{written}»"
        assert {text[start:end] for start, end, _ in knowing(secret).found_in(text)} == {written}


def test_a_secret_is_found_behind_the_escapes_of_json():
    assert knowing('pa"ss\\word<1').found_in(json.dumps({"a": 'pa"ss\\word<1'}).replace("<", "\\u003c"))


def test_a_near_miss_is_not_found_and_an_entry_shows_nothing():
    digests = knowing("zq81Lm4XvT0pRa7c")
    assert digests.found_in("zq81Lm4XvT0pRa7d zq81Lm4X") == []
    assert digests.entries.isdisjoint(knowing("zq81Lm4XvT0pRa7c").entries)


@pytest.mark.parametrize(
    "text",
    [
        "export STRIPE_KEY='@@' # live\r\nPORT=8080\r\n",
        "     1\tPORT=8080\n     2\tPAYMENTS=@@\n",
        "DATABASE_URL=postgres://app:@@@db.internal:5432/shop_production",
        "[default]\naws_secret_access_key = @@\nregion = eu-central-1",
        '{"client_id": "Ab12Cd34Ef56Gh78", "refresh_token": "@@"}',
        "github.com:\n    oauth_token: @@\n    user: Octo2Cat99xx",
        "//registry.npmjs.org/:_authToken=@@",
        "machine a.test login me password @@",
        "db.internal:5432:shop:app:@@",
        "@@\n",
        'declare -x API_TOKEN="@@"\ndeclare -x HOSTNAME="3f9a1c77b2e0"',
        "HOME=/home/dev\0GH_TOKEN=@@\0GITHUB_SHA=4b825dc642cb6eb9a060e54bf8d69288fbee4904",
    ],
)
def test_the_secret_in_a_file_is_learnt_and_nothing_else(text):
    assert values_in(text.replace("@@", "zq81Lm4XvT0pRa7c")) == {"zq81Lm4XvT0pRa7c"}


def test_a_secret_that_is_stored_in_base64_is_learnt_decoded_too():
    assert "hunter2-Xy" in values_in("kind: Secret\ndata:\n  url: aHVudGVyMi1YeQ==\n")


def test_defaults_and_settings_are_not_learnt():
    text = """
        DB_PASSWORD=postgres
        JWT_SECRET=change-me-in-production
        OPENAI_API_KEY=your_api_key_here
        ADMIN_PASSWORD=password123
        DB_NAME=shop_dev1
        MYSQL_PASSWORD=shop_dev1
        NEXT_PUBLIC_MAPS=Ab12Cd34Ef56Gh78Ij90
        MODEL=claude-sonnet-4-5-20250929
        API_URL=https://api.example.test/v2
        TOKEN_TTL=86400000
        SSH_AUTH_SOCK=/tmp/ssh-Xk29dLq0/agent.123
        LANG=en_US.UTF-8
        AUTH0_AUDIENCE=https://api.acme.test/v2/
        SECRET_MANAGER_PROJECT=acme-prod-4412
        STRIPE_PRICE=price_1KykF8VH1oF7JCqH7aWY2TYG
        GOOGLE_APPLICATION_CREDENTIALS=keys/service-account.json
        npm_config_user_agent=npm/10.2.4 node/v20.11.0 linux x64
        LS_COLORS=rs=0:di=01;34:ln=01;36:*.Z=01;31
    """
    assert values_in(text) == set()
