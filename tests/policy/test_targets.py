"""Policies on subcommands, variables, targets and folders. The commands are text: none is ever run."""

import json

import pytest

from authz.agents.claude.tools import without_env_values
from chain.errors import InputError
from chain.trace import STRICTNESS, Call, Effect
from tests.support.policies import HOME, PROJECT, forbid

KUBECONFIG = """
current-context: dev
contexts:
- {name: dev, context: {namespace: team}}
- {name: eu-prod, context: {namespace: web}}
"""
GIT_CONFIG = """
[remote "origin"]
\turl = git@github.com:Acme/app.git  # ours
[remote "fork"]
\turl = https://user:hunter2@github.com/rival/app
[branch "topic"]
\tremote = origin
\tmerge = refs/heads/main
"""
SUBSCRIPTIONS = [{"id": "111", "name": "Dev", "isDefault": True}, {"id": "222", "name": "Prod"}]
FILES = {
    f"{HOME}/.kube/config": KUBECONFIG,
    f"{HOME}/prod.yaml": '{"current-context": "eu-prod"}',
    f"{HOME}/.azure/azureProfile.json": "\ufeff" + json.dumps({"subscriptions": SUBSCRIPTIONS}),
    f"{HOME}/.config/gcloud/active_config": "work\n",
    f"{HOME}/.config/gcloud/configurations/config_work": "[core]\r\nproject = dev\r\n",
    f"{HOME}/.config/gcloud/configurations/config_live": "[core]\nproject = prod\n",
    f"{HOME}/.pg_service.conf": "[live]\nhost=db.prod\n",
    f"{HOME}/live.cnf": '[client]\nhost = "db.prod"\n',
    f"{HOME}/other/config.json": '{"currentContext": "prod"}',
    f"{PROJECT}/.git/HEAD": "ref: refs/heads/topic\n",
    f"{PROJECT}/.git/config": GIT_CONFIG,
    f"{PROJECT}/.git/refs/heads/main": "0" * 40,
    f"{PROJECT}/.git/refs/tags/v1": "0" * 40,
    f"{PROJECT}/.git/worktrees/w/HEAD": "ref: refs/heads/main\n",
    f"{PROJECT}/.git/worktrees/w/commondir": "../..\n",
    f"{PROJECT}/w/.git": "gitdir: ../.git/worktrees/w\n",
    f"{PROJECT}/envs/prod/.terraform/environment": "live",
    f"{PROJECT}/prod.sh": "NAME=prod\nexport AWS_PROFILE=$NAME\n",
    f"{PROJECT}/prod.env": "AWS_PROFILE=prod\n",
    f"{PROJECT}/activate": 'export PATH="$PWD/bin:$PATH"\nhash -r\n',
    f"{PROJECT}/web.yaml": "kind: Pod\nmetadata: {namespace: web}\n",
    f"{PROJECT}/plain.yaml": "kind: Pod\n---\nkind: Service\n",
}


def target(text):
    return f'resource.targets.contains("{text}")'


CASES = {
    'resource.name == "npm" && resource.subcommand == "publish"': """
        deny  npm --tag next publish
        deny  npm -w app --access public pub
        deny  npm --new publish
        ask   npm --new x publish
        ask   npm $STEP
        allow npm --tag publish pack
        allow npm run publish
        allow npm --new x pack""",
    'resource.subcommand == "publish"': """
        deny  pnpm -w publish
        deny  cargo +nightly --color never publish
        deny  unlisted publish
        allow echo publish""",
    'resource.name == "npm" && resource.subcommand != "install"': """
        allow npm i left-pad
        ask   npm --new x install
        deny  npm --new x publish""",
    target("db-host=prod*") + ' && resource.sql.contains("drop-table")': """
        deny  psql -h prod1 -c 'DROP TABLE a'
        ask   psql -h prod1 -c "$QUERY"
        allow psql -h dev -c "$QUERY"
        allow psql -h prod1 -c 'SELECT 1'""",
    'context.cwd like "*/project" && resource.recipients.contains("@rival.example")': """
        ask   mail "$TO"
        allow mail a@example.com""",
    'resource.traits.contains("pushes") && ' + target("git-branch=topic"): """
        deny  git push origin topic
        allow git status""",
    'resource.subcommand == "sql instances delete" || resource.subcommand == "alpha run"': """
        deny  gcloud beta sql instances delete a
        deny  gcloud alpha run deploy
        allow gcloud beta run deploy
        allow gcloud beta sql instances list""",
    'resource.subcommand == "pr merge"': """
        deny  gh pr merge 12
        deny  gh -R a/b pr --body x merge
        ask   gh pr --new x merge
        ask   gh pr "$VERB" 12
        allow gh pr view $NUMBER
        allow gh issue merge""",
    'resource.subcommand == "pr" && resource.operands.contains("merge")': """
        deny  gh pr merge 12
        allow gh pr view 12""",
    'resource.subcommand == "config" && resource.operands.contains("use-context")': """
        deny  kubectl config use-context dev""",
    'resource.subcommand like "ec2 delete-*" || resource.subcommand == "s3 rm"': """
        deny  aws --region eu ec2 --query x delete-vpc
        deny  aws s3 --profile dev rm s3://a
        allow aws ec2 describe-vpcs""",
    'resource.options.contains("--namespace=prod")': """
        deny  kubectl delete pod x -n prod
        deny  kubectl -n=prod delete pod x
        deny  kubectl rollout restart -nprod deploy/x
        deny  unlisted deploy --namespace prod
        allow kubectl delete pod prod""",
    'resource.traits.contains("forces-push")': """
        deny  git --new push -f
        ask   git --new x push -f
        allow git --new x push""",
    'context.cwd like "*/prod" && resource.name == "terraform"': """
        deny  cd envs/prod && terraform apply
        deny  terraform -chdir=envs/prod apply
        deny  env -C envs/prod terraform apply
        ask   cd "$DIR" && terraform apply
        allow (cd envs/prod); terraform apply""",
    'resource.env.contains("STAGE=prod*") && resource.name == "make"': """
        deny  STAGE=production make
        deny  env STAGE=prod sh -c 'make'
        deny  export STAGE; STAGE=prod; make
        deny  set -a; STAGE=prod; make
        ask   STAGE=$(cat stage) make
        ask   if test -f a; then export STAGE=prod; fi; make
        ask   export $(cat .env); make
        allow STAGE=prod; make
        allow STAGE=prod true; make
        allow export STAGE=prod; env -u STAGE make
        allow export STAGE=prod; env -i make
        allow export STAGE=prod; unset STAGE; STAGE=prod; make""",
    target("aws-profile=prod"): """
        deny  aws s3 ls --prof prod
        deny  AWS_DEFAULT_PROFILE=prod aws s3 ls
        deny  source prod.sh && aws s3 ls
        deny  set -a; . ./prod.env; set +a; aws s3 ls
        deny  aws-vault exec prod -- true
        deny  AWS_PROFILE=prod terraform apply
        ask   source missing.sh; aws s3 ls
        ask   . ./prod.env; export AWS_PROFILE; aws s3 ls
        ask   eval "$(direnv export bash)"; aws s3 ls
        ask   ssh host aws s3 ls
        ask   aws --profile "$P" s3 ls
        allow AWS_PROFILE=prod aws --profile dev s3 ls
        allow source prod.sh; AWS_PROFILE=dev aws s3 ls
        allow source activate && aws s3 ls
        allow . ./prod.env; aws s3 ls
        allow source missing.sh; ls""",
    target("kube-context=*prod*"): """
        deny  kubectl delete pod x --context eu-prod
        deny  KUBECONFIG=~/prod.yaml:$HOME/.kube/config kubectl get pods
        deny  helm --kubeconfig ~/prod.yaml list
        deny  HELM_KUBECONTEXT=prod helm list
        deny  (kubectl config use-context eu-prod | cat); helm list
        deny  sh -c 'kubectx eu-prod'; kubectl get pods
        ask   test -f a && kubectl config use-context eu-prod; kubectl get pods
        ask   cp ~/prod.yaml ~/.kube/config; kubectl get pods
        ask   aws eks update-kubeconfig --name a && kubectl get pods
        ask   kubectl --server https://a.example get pods
        ask   sudo kubectl get pods
        allow kubectl get pods
        allow kubectl --context eu-prod --context dev get pods
        allow KUBECONFIG=~/.kube/config:$HOME/prod.yaml kubectl get pods
        allow kubectl --kubeconfig /tmp/k config use-context eu-prod; kubectl get pods""",
    target("kube-namespace=web"): """
        deny  kubectl --context eu-prod get pods
        deny  kubectl delete ns web
        deny  kubectl apply -f web.yaml
        deny  kubectl config set-context --current --namespace web; kubectl get pods
        deny  helm uninstall a -n web
        ask   kubectl delete pods --all -A
        ask   curl https://a.example | kubectl apply -f -
        allow kubectl apply -f plain.yaml
        allow kubectl logs -f web
        allow kubectl --context eu-prod get pods -n team""",
    target("terraform-workspace=live"): """
        deny  cd envs/prod && terraform apply
        deny  tofu -chdir=envs/prod apply
        deny  TF_WORKSPACE=live terraform apply
        deny  terraform workspace select -or-create live && terraform apply
        allow terraform -chdir=envs workspace select live && terraform apply""",
    target("gcloud-project=prod"): """
        deny  gcloud compute instances delete a --project prod
        deny  gcloud --configuration live sql instances list
        deny  gcloud config configurations activate live; gcloud run deploy
        deny  gcloud config set project prod; gcloud run deploy
        deny  gcloud projects delete prod
        allow gcloud run deploy""",
    target("azure-subscription=Prod"): """
        deny  az vm delete --subscription 222
        deny  az account set -s prod && az vm list
        allow az vm list""",
    target("docker-context=prod"): """
        deny  docker -c prod ps
        deny  docker --config ~/other compose down
        deny  docker context use prod; docker-compose down
        allow docker run -c prod image
        allow DOCKER_CONTEXT=prod docker -H tcp://a.example ps""",
    target("db-host=db.prod"): """
        deny  psql -h DB.prod app
        deny  psql postgres://me:pw@db.dev:5432,db.prod/app
        deny  psql -h db.dev -d "dbname=a host = 'db.prod'"
        deny  PGSERVICE=live PGHOST=db.dev pg_dump
        deny  mysql --defaults-extra-file=$HOME/live.cnf
        deny  redis-cli -u redis://db.prod:6379/0
        deny  mongosh db.prod:27017/app
        ask   psql "$DATABASE_URL"
        allow PGHOST=db.prod psql -h db.dev
        allow psql db.prod""",
    f'resource.subcommand == "push" && {target("git-branch=main")}': """
        deny  git push origin main
        deny  git push origin +HEAD:refs/heads/main
        deny  git push origin --delete main
        deny  git push --all
        deny  git -C w push
        deny  git checkout main && git merge topic && git push
        deny  git switch main; git push -u origin HEAD
        deny  git branch -M main && git push
        deny  git -c push.default=upstream push
        deny  git -c remote.origin.push=refs/heads/topic:refs/heads/main push origin topic
        deny  sudo git push origin main
        ask   git push origin "$BRANCH"
        ask   git checkout - && git push
        ask   git config push.default upstream; git push
        ask   B=$(git -C w branch --show-current); git push origin $B
        ask   git clone https://a.example/b && cd b && git push
        deny  cd w; git push origin "refs/heads/$(git branch --show-current)"
        deny  git -c remote.origin.push=main:other push origin +main
        allow git push
        allow git push origin main:topic
        allow git push -u origin $(git branch --show-current)
        allow git checkout main -- a.py && git push
        allow cd w && git checkout -b fix && git push -u origin HEAD
        allow cd w && git push --tags""",
    target("git-url=github.com/rival/*"): """
        deny  git push fork
        deny  git fetch --all
        deny  git push ssh://git@github.com:22/Rival/x.git
        ask   git remote set-url origin x; git push
        allow git push""",
    f'resource.subcommand == "push" && {target("git-branch=*")}': """
        deny  git push origin v2
        allow git push origin v1""",
    f"!resource.targets.isEmpty() && !{target('github-repo=acme/*')}": """
        allow gh auth status
        deny  gh pr list -R rival/app
        ask   gh pr list -R $REPO""",
    target("kube-context=dev"): """
        deny  kubectl get pods
        allow kubectl config use-context eu-prod && kubectl get pods""",
    f'resource.name == "gh" && !{target("github-repo=acme/*")}': """
        allow gh pr list
        allow gh api repos/{owner}/{repo}/pulls
        allow gh repo clone Acme/lib
        deny  gh pr list -R rival/app
        deny  gh pr merge https://github.com/rival/app/pull/1
        deny  gh api /orgs/rival/members
        ask   gh api graphql""",
}


@pytest.fixture
def site(site):
    for name, content in FILES.items():
        site.write(name, content)
    return site


def votes(policies, command):
    return policies.votes(Call("Bash", {"command": command}))


def verdict(policies, command):
    found = votes(policies, command)
    assert {vote.source for vote in found} <= {"p"}, found
    return max((vote.decision for vote in found), key=STRICTNESS.get, default="allow")


@pytest.mark.parametrize("condition", CASES)
def test_each_command_gets_its_verdict(site, condition):
    policies = site.load(forbid("run", condition))
    wanted = dict(line.split(None, 1)[::-1] for line in CASES[condition].strip().split("\n"))
    found = {command: verdict(policies, command) for command in wanted}
    assert {command: each for command, each in found.items() if each != wanted[command]} == {}


@pytest.mark.parametrize(
    "content",
    ["token: hunter2\n  x: [", "- a", "current-context: [a]", b"\xff\xfe\0", "[" * 100_000],
    ids=["syntax", "list", "type", "bytes", "deep"],
)
def test_a_damaged_kubeconfig_asks_and_is_named_but_not_quoted(site, content):
    site.write(f"{HOME}/.kube/config", content)
    policies = site.load(forbid("run", target("kube-context=prod")))
    [vote] = votes(policies, "kubectl get pods")
    assert vote.decision == "ask"
    assert f"{HOME}/.kube/config" in vote.reason
    assert "hunter2" not in vote.reason
    assert votes(policies, "aws s3 ls") == []


@pytest.mark.parametrize(
    "fact", ['resource.subcommand == "commit"', target("git-branch=topic"), 'context.cwd like "*/project"']
)
@pytest.mark.parametrize("test", ['matches.contains("wip")', 'mismatches.contains("wip:operands")'])
def test_a_pattern_counts_beside_a_subcommand_a_target_or_a_folder(site, fact, test):
    site.write(f"{PROJECT}/.git/HEAD", "ref: refs/heads/topic\n")
    site.layer("user", forbid("run", f"{fact} && resource.{test}"), "[patterns]\nwip = 'wip'")
    assert verdict(site.load(), "git commit -m WIP a.py") == "deny"
    assert verdict(site.load(), "git commit -m done") == "allow"


@pytest.mark.parametrize("newline", ["\n", "\r\n", "\r"])
def test_gclouds_settings_are_read_with_any_line_ending(site, newline):
    site.write(f"{HOME}/.config/gcloud/configurations/config_work", f"[core]{newline}project = prod")
    assert verdict(site.load(forbid("run", target("gcloud-project=prod"))), "gcloud app deploy") == "deny"


def test_settings_add_to_the_inherited_environment_and_are_read_again(site):
    policies = site.load(forbid("run", target("aws-profile=prod")), env={"AWS_PROFILE": "prod"})
    assert verdict(policies, "aws s3 ls") == "deny"
    assert verdict(policies, "AWS_PROFILE=dev; sh -c 'aws s3 ls'") == "allow"
    site.write(f"{PROJECT}/.claude/settings.json", '{"env": {"AWS_PROFILE": "dev"}}')
    assert verdict(policies, "aws s3 ls") == "allow"
    site.write(f"{PROJECT}/.claude/settings.json", '{"env": {"AWS_PROFILE": "prod"}}')
    assert verdict(policies, "aws s3 ls") == "deny"


def test_a_mods_process_has_its_variables_and_folder(site):
    policies = site.load(forbid("run", f'{target("aws-profile=prod")} && context.cwd like "*/envs"'))
    options = {"env": {"AWS_PROFILE": "prod", "a b": "'"}, "cwd": "envs"}
    [vote] = policies.effect_votes(Effect("m@x", "process.run", {"argv": ["aws", "s3"], "init": options}))
    assert vote.decision == "deny"
    assert without_env_values({"init": options}) == {
        "init": {**options, "env": {"AWS_PROFILE": "", "a b": ""}}
    }


@pytest.mark.parametrize("condition", [target("kube-contxt=prod"), 'resource.env.contains("CI")'])
def test_a_target_or_variable_that_cannot_exist_is_refused(site, condition):
    with pytest.raises(InputError, match=r"given\.cedar:2.* is no "):
        site.load(forbid("run", condition))
