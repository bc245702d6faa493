"""Another agent needs only a subclass of `Agent` to be judged by the same policies."""

from authz.policy import SessionFacts, authorize
from authz.policy.actions import AccessFile, RunCommand, UseTool
from authz.policy.agent import Agent
from authz.policy.examples import failures
from authz.policy.loading import load
from chain.files import Files
from chain.trace import Call, Trace
from tests.support.policies import HOME, PROJECT, forbid, no_program


class Other(Agent):
    def actions(self, call):
        yield UseTool(call.tool, call.input)
        if call.tool == "sh":
            yield RunCommand(call.input["line"])
        if call.tool == "save":
            yield AccessFile("write", call.input["to"])

    def policy_folders(self):
        return {"managed": "/etc/other", "user": f"{self.home}/.other", "project": f"{self.project}/.other"}

    def landmarks(self):
        return [("lastword", "~/.other")]

    def for_examples(self, files, home, project):
        return Other(files, home, project, {})

    def example_call(self, tool, argument):
        return None if tool else Call("sh", {"line": argument})


def policies_of(site, text, baseline):
    site.write(f"{HOME}/.other/rules.cedar", text)
    return load(Other(Files({"/": site.root}), HOME, PROJECT, {}), (), baseline=baseline, managed=False)


def test_its_own_tools_meet_its_own_policies_and_the_baseline(site):
    policies = policies_of(site, forbid("write", 'resource in Path::"./locked"'), baseline=True)

    def denied_by(tool, cwd=None, **fields):
        call = Call(tool, fields)
        verdict = authorize(Trace(call, call, "runs"), policies, SessionFacts(cwd))
        return [vote.source for vote in verdict.votes if vote.decision == "deny"]

    assert denied_by("sh", line="git push -f") == ["force-push"]
    assert denied_by("save", to="a", cwd="locked") == ["p"]
    assert denied_by("save", to="a") == []
    assert denied_by("Bash", command="git push -f") == []


def test_examples_run_through_its_shell(site):
    text = no_program("npm", '@match("npm i") @no_match("ls")') + no_program(
        "go", '@match("ls") @no_match("ls")'
    )
    found = failures(policies_of(site, text, baseline=False))
    assert [(each.policy, each.message) for each in found if each.policy.startswith("no-")] == [
        ("no-go", "it does not match `ls`")
    ]
