"""Cedar policies over what a call does, and the function that gives the last word."""

from authz.policy.authorizer import authorize
from authz.policy.loading import load_policies
from authz.policy.model import ModFacts
from authz.policy.policies import CANARY_FILE, CANARY_ID, Policies

__all__ = ["CANARY_FILE", "CANARY_ID", "ModFacts", "Policies", "authorize", "load_policies"]
