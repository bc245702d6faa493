"""Cedar policies over what a call does, and the function that gives the last word."""

from authz.policy.authorizer import authorize, finish, hold
from authz.policy.facts import ModFacts, SessionFacts
from authz.policy.policies import CANARY_FILE, CANARY_ID, Policies

__all__ = ["CANARY_FILE", "CANARY_ID", "ModFacts", "Policies", "SessionFacts", "authorize", "finish", "hold"]
