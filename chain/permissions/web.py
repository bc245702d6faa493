"""WebFetch: `domain:` rules, and the sites that need none."""

from chain.permissions.checked import Opinion, by_rule
from chain.permissions.lists import names
from chain.permissions.rulebook import OBJECTIONS, Rulebook
from chain.permissions.wildcards import SubstringIndex, fits
from chain.urls import address, in_punycode
from chain.versions import Since, Version

#: Documentation sites, as a host or a host and the start of a path.
PREAPPROVED = names("""
    agentskills.io angular.io asp.net blazor.net bun.sh claude.com/docs cloud.google.com code.claude.com
    cypress.io d3js.org dev.mysql.com devcenter.heroku.com developer.android.com developer.apple.com
    developer.mozilla.org doc.rust-lang.org docs.aws.amazon.com docs.djangoproject.com docs.flutter.dev
    docs.netlify.com docs.oracle.com docs.python.org docs.spring.io docs.stripe.com docs.swift.org
    docs.unity.com docs.unrealengine.com dotnet.microsoft.com en.cppreference.com expressjs.com
    fastapi.tiangolo.com flask.palletsprojects.com getbootstrap.com git-scm.com github.com/anthropics
    go.dev/doc go.dev/ref gradle.org graphql.org hibernate.org httpd.apache.org jestjs.io jquery.com
    jupyter.org keras.io kotlinlang.org kubernetes.io laravel.com learn.microsoft.com matplotlib.org
    maven.apache.org modelcontextprotocol.io nextjs.org nginx.org nodejs.org numpy.org pandas.pydata.org
    platform.claude.com prisma.io pytorch.org react.dev reactnative.dev reactrouter.com redis.io
    redux.js.org requests.readthedocs.io ruby-doc.org scikit-learn.org selenium.dev spark.apache.org
    symfony.com tailwindcss.com threejs.org tomcat.apache.org vercel.com/docs vuejs.org webpack.js.org
    www.ansible.com www.docker.com www.mongodb.com www.php.net www.postgresql.org www.sqlite.org
    www.tensorflow.org www.terraform.io www.typescriptlang.org
""")


def host_fits(pattern: str, host: str) -> bool:
    """A leading `*.` spans any number of labels, a lone `*` any host, and any other `*` part of one label."""
    wanted, labels = pattern.split("."), host.split(".")
    if pattern == "*":
        return True
    if wanted[0] == "*" and len(labels) > len(wanted):
        labels = labels[-len(wanted) :]
    return len(wanted) == len(labels) and all(map(fits, (each.split("*") for each in wanted), labels))


class Web:
    """The WebFetch rules of one session."""

    def __init__(self, rulebook: Rulebook, version: Version) -> None:
        patterns = [
            (specifier.removeprefix("domain:").lower().rstrip("."), rule)
            for decision in (*OBJECTIONS, "allow")
            for specifier, rule in rulebook.specified(decision, "WebFetch")
            if specifier.startswith("domain:")
        ]
        if version >= Since.RULES_MATCH_UNICODE_DOMAINS:
            patterns = [(in_punycode(pattern), rule) for pattern, rule in patterns]
        self._patterns = SubstringIndex((max(pair[0].split("*"), key=len), pair) for pair in patterns)

    def opinions(self, url: str) -> list[Opinion]:
        """What each matching rule says, or else the default."""
        host, path = address(url) or ("", "")
        candidates = self._patterns.candidates(host)
        if found := [by_rule(rule, f"`{host}`") for pattern, rule in candidates if host_fits(pattern, host)]:
            return found
        if host in PREAPPROVED or "/".join([host, *path.split("/")[1:2]]) in PREAPPROVED:
            return [Opinion("allow", f"`{host}` is a documentation site that needs no rule")]
        return [Opinion("ask", f"no rule allows fetching from `{host}`")]
