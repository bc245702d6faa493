from authz.agents.wording import reason_for
from authz.decision import NOBODY_TO_ASK, Verdict, Vote


def test_that_nobody_can_be_asked_is_said_only_where_it_made_the_deny():
    nobody = Vote("mode", "default", "deny", NOBODY_TO_ASK)
    asked, denied = (Verdict("deny", (Vote("policy", "p", each, "No."), nobody)) for each in ("ask", "deny"))
    assert "Nobody can be asked" in reason_for(asked)
    assert reason_for(denied) == "lastword: The policy [p] denies it: No."
