"""`validate` against the judge that it stands in for: kubectl and a real API server."""

import yaml

from dev.shell import REPOSITORY
from tests.support.manifests import BAD, BAD_PODS, GOOD, GOOD_PODS, runtime
from tests.support.plugin import Plugin


def test_validate_agrees_with_the_api_server(kube, tmp_path):
    examples = [path.read_text() for path in sorted(REPOSITORY.glob("examples/*.yaml"))]
    texts = {tmp_path / f"{n}.yaml": text for n, text in enumerate([*examples, *GOOD, *BAD])}
    for path, text in texts.items():
        path.write_text(text)

    # Unlike apply, create names the file in every error.
    files = [f"--filename={path}" for path in texts]
    errors = kube.kubectl("create", "--dry-run=server", "-n", "userruntime", *files, check=False)
    complaints = [line for line in errors.stderr.splitlines() if "AlreadyExists" not in line]
    by_server = [text for path, text in texts.items() if any(str(path) in c for c in complaints)]
    findings = Plugin().json("validate", "-n", "userruntime", "-f", tmp_path, status=1)["findings"]
    refused = {one["file"] for one in findings if one["refusedBy"] == "API server"}

    assert by_server == BAD
    assert [text for path, text in texts.items() if str(path) in refused] == BAD


def test_validate_and_plan_agree_with_the_api_server_about_pods(kube, tmp_path):
    texts = [*GOOD_PODS, *BAD_PODS]
    for number, text in enumerate(texts):
        user = runtime(f"user: u{number}, profileName: edge", f"name: pod-check-{number}")
        both = f"{text}---\n{user}".replace("edge", f"pod-check-{number}")
        (tmp_path / f"{number}.yaml").write_text(both)
    plugin, options = Plugin(kube.kubeconfig), ("-n", "userruntime", "-f", tmp_path)

    plan = plugin.json("plan", *options, status=1)  # it dry-runs each pod
    findings = plugin.json("validate", *options, status=1)["findings"]

    causes = {one["name"]: one["cause"] for one in plan["runtimes"]}
    rejected = [text for n, text in enumerate(texts) if causes[f"pod-check-{n}"] == "PodRejected"]
    assert rejected == list(BAD_PODS)
    assert findings == plan["findings"]
    files = {one["file"] for one in findings}
    assert [text for n, text in enumerate(texts) if f"{tmp_path}/{n}.yaml" in files] == rejected


def test_validate_plan_and_kubectl_assume_the_same_namespace(kube, tmp_path):
    config = yaml.safe_load(kube.kubeconfig.read_text())
    context = config["contexts"][0]["context"] | {"namespace": "userruntime"}
    config["contexts"].append({"name": "ours", "context": context})
    (tmp_path / "config").write_text(yaml.safe_dump(config))
    plugin, text = Plugin(tmp_path / "config"), runtime("user: nobody, suspend: true")

    for options, namespace in (((), "default"), (("--context=ours",), "userruntime")):
        apply = ("apply", "--dry-run=server", "-f-", "-ojsonpath={.metadata.namespace}")
        by_kubectl = kube.kubectl(*apply, f"--kubeconfig={tmp_path}/config", *options, stdin=text)
        status = int(namespace == "default")
        plan = plugin.json("plan", "-f-", *options, stdin=text, status=status)
        checked = plugin.json("validate", "-f-", *options, stdin=text, status=status)
        assert plan["runtimes"][0]["namespace"] == by_kubectl.stdout == namespace
        assert len(checked["findings"]) == len(plan["findings"]) == status
