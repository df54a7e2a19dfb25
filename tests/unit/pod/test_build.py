"""The pod builder and the fingerprints."""

import pytest

from tests.support.objects import DATA, NOTES, SHARE, UPLOADS, desired, pod, validated_profile
from tests.support.world import template
from userruntime.api.reasons import Refusal

CLEARANCE = {
    "name": "userruntime-clearance",
    "mountPath": "/.userruntime-clearance",
    "readOnly": True,
}


def main(profile=None, **spec):
    return pod(profile, **spec)["spec"]["containers"][0]


def test_the_default_pod():
    outage = {"operator": "Exists", "effect": "NoExecute"}
    share = {"readOnly": True, "recursiveReadOnly": "IfPossible"}
    assert pod()["spec"] == {
        "restartPolicy": "Never",
        "automountServiceAccountToken": False,
        "enableServiceLinks": False,
        "shareProcessNamespace": True,
        "terminationGracePeriodSeconds": 10,
        "securityContext": {
            "runAsUser": 1000,
            "runAsGroup": 1000,
            "seccompProfile": {"type": "RuntimeDefault"},
        },
        "tolerations": [
            {"key": "node.kubernetes.io/unreachable", **outage},
            {"key": "node.kubernetes.io/not-ready", **outage},
        ],
        "containers": [
            {
                "name": "runtime",
                "image": "busybox:stable",
                "command": ["sleep", "infinity"],
                "terminationMessagePolicy": "FallbackToLogsOnError",
                "securityContext": {
                    "allowPrivilegeEscalation": False,
                    "capabilities": {"drop": ["ALL"]},
                },
                "volumeMounts": [
                    {"name": "share", "mountPath": f"{DATA}/share", **share},
                    {"name": "uploads", "mountPath": f"{DATA}/uploads/7"},
                    CLEARANCE,
                ],
            }
        ],
        "volumes": [
            {"name": "share", "hostPath": {"path": f"{DATA}/share", "type": "Directory"}},
            {"name": "uploads", "hostPath": {"path": f"{DATA}/uploads/7", "type": "Directory"}},
            {
                "name": CLEARANCE["name"],
                "hostPath": {"path": "/run/userruntime/token", "type": "File"},
            },
        ],
    }


def test_the_fingerprints_are_pinned():
    """Running pods carry these. If this fails, an upgrade would replace every one of them."""
    assert desired().fingerprints == (
        "v1:915230627b701ea4e352d9d98d9d516a1c1621485e2d7fb18f88ca9b2faec859",
        "v1:0530b59162d9f959b4c87d1fdac18a534e719ccdd60a6a2086bb2f7de8ba20cf",
        "v1:35bbcf63df321c37dae3a72446412ddea41091110935629256e9894bf0dafd60",
    )
    everything = desired(
        {
            "template": template(env=[{"name": "B", "value": "{user}"}], workingDir="/"),
            "workspaces": {"root": f"{DATA}/chats", "allow": [{"path": "p-{user}"}]},
        },
        agent="coder",
        image="other",
        command=["sh"],
        args=["-c", "é"],
        resources={"limits": {"cpu": 1, "memory": "1Gi"}},
        hostAliases=[{"ip": "127.0.0.2", "hostnames": ["backend"]}],
        env=[{"name": "A", "value": "1"}],
        workspaces=["p-7"],
    )
    assert everything.fingerprints == (
        "v1:070a2e9204c2026ea9d49e773e77904adfc9810eec4590ad18713c804c5d6c06",
        "v1:4d48d070a3fc01a1d03e1f9278d2280337db948e00a9058a2bca232bdaa5644b",
        "v1:2204a561d21d071284503824f8e6406dfcac8aed161ff905ffa91b77734d6183",
    )


def test_fingerprints_ignore_what_does_not_reach_the_pod():
    a, b = {"name": "A", "value": "1"}, {"name": "B", "value": "2"}
    plain = desired(env=[a, b], resources={"limits": {"cpu": 1}})
    reworded = {
        "mounts": [{**SHARE, "hostPath": f"{DATA}//share/"}, {**UPLOADS, "mode": "0700"}],
        "rollout": {"paused": True},
        "template": template(env=[{"name": "A", "value": "overridden"}]),
    }
    same = desired(reworded, env=[b, a], resources={"limits": {"cpu": "1"}}, suspend=True)
    assert same.fingerprints == plain.fingerprints


@pytest.mark.parametrize(
    "share",
    [
        {"name": "other"},
        {"hostPath": f"{DATA}/other"},
        {"mountPath": "/share"},
        {"readOnly": False},
    ],
)
def test_the_mount_fingerprint_covers_each_field(share):
    changed = {"node": "n", "mounts": [UPLOADS, {**SHARE, "sharedWritable": True, **share}]}
    assert desired(changed).fingerprints.mounts != desired().fingerprints.mounts


def test_the_template_wins_over_each_default_but_capabilities_stay_dropped():
    profile = {
        "template": template(
            {"securityContext": {"runAsUser": 0}, "shareProcessNamespace": False},
            securityContext={"capabilities": {"add": ["CHOWN"]}},
        )
    }
    spec = pod(profile)["spec"]
    assert (spec["securityContext"]["runAsUser"], spec["shareProcessNamespace"]) == (0, False)
    assert main(profile)["securityContext"]["capabilities"] == {"add": ["CHOWN"], "drop": ["ALL"]}


def test_a_sidecar_gets_only_the_mounts_that_it_asks_for_and_never_a_writable_share():
    profile = {"mounts": [UPLOADS, SHARE, NOTES], "template": template()}
    asks = [{"name": "share", "mountPath": "/s", "readOnly": False}]
    profile["template"]["spec"]["containers"].append({"name": "side", "volumeMounts": asks})
    share, clearance = pod(profile)["spec"]["containers"][1]["volumeMounts"]
    assert (share["readOnly"], clearance) == (True, CLEARANCE)


def test_the_pin_is_added_to_each_of_the_templates_alternatives():
    terms = [{"matchExpressions": [{"key": key, "operator": "Exists"}]} for key in "ab"]
    required = "requiredDuringSchedulingIgnoredDuringExecution"
    affinity = {"nodeAffinity": {required: {"nodeSelectorTerms": terms}}}
    spec = pod({"template": template({"affinity": affinity})}, node="node-2")["spec"]
    pin = [{"key": "metadata.name", "operator": "In", "values": ["node-2"]}]
    assert spec["affinity"]["nodeAffinity"][required]["nodeSelectorTerms"] == [
        {**term, "matchFields": pin} for term in terms
    ]


def test_placeholders_are_filled_and_all_other_braces_stay():
    words = ["{user}/{agent}", "${user}", "{other}", '{"json": {}}']
    container = main({"template": template(args=words, workingDir="/w/{user}")}, agent="a")
    assert container["args"] == ["7/a", *words[1:]]
    assert container["workingDir"] == "/w/7"


def test_a_runtimes_own_text_is_never_expanded():
    container = main(args=["{user}"], env=[{"name": "A", "value": "$(TOKEN) {user}"}])
    assert container["args"] == ["{user}"]
    assert container["env"] == [{"name": "A", "value": "$$(TOKEN) {user}"}]


def with_secrets(*names):
    return {"template": template(envFrom=[{"secretRef": {"name": name}} for name in names])}


def test_secret_and_config_map_names_are_filled_wherever_they_stand():
    volumes = [
        {"name": "a", "secret": {"secretName": "s-{user}"}},
        {"name": "b", "projected": {"sources": [{"configMap": {"name": "c-{user}.{agent}"}}]}},
    ]
    built = pod({"template": template({"volumes": volumes})}, agent="x-y")["spec"]["volumes"]
    assert built[-2]["secret"]["secretName"] == "s-7"
    assert built[-1]["projected"]["sources"][0]["configMap"]["name"] == "c-7.x-y"


@pytest.mark.parametrize(
    ("names", "identity", "words"),
    [
        (["t-{user}"], {"user": "Ann"}, "no Secret can be named"),
        (["t-{user}-{agent}"], {"user": "a-b", "agent": "c"}, "user a and agent b-c"),
        (["t-{user}", "t-admin-{user}"], {"user": "admin-7"}, "t-admin-{user} for user 7"),
        (["t-{user}", "t-all"], {"user": "all"}, "every user"),
        (["t-{agent}"], {}, "set spec.agent"),
    ],
)
def test_a_secret_name_that_two_users_could_share_is_refused(names, identity, words):
    with pytest.raises(Refusal) as refusal:
        pod(with_secrets(*names), **identity)
    assert words in refusal.value.message


@pytest.mark.parametrize(
    ("broken", "words"),
    [
        (template({"volumes": [{"name": "uploads", "emptyDir": {}}]}), "name of a mount"),
        (template({"priority": 10**20}), "a value that no pod can"),
        (template(restartPolicy="Always"), "must not be restarted"),
        ({**template(), "metadata": {"labels": {"userruntime.dev/home": "x"}}}, "the operator"),
    ],
)
def test_a_template_cannot_take_what_is_ours(broken, words):
    assert words in validated_profile(template=broken).message
