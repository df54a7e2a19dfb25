"""Users stay with their data, on two real nodes."""

from tests.support.waiting import eventually


def node_of(world, name):
    world.ready(name)
    return world.pod(name)["spec"]["nodeName"]


def test_a_user_always_returns_to_the_node_with_their_data(world, disks):
    def prefer(node):
        term = {"matchFields": [{"key": "metadata.name", "operator": "In", "values": [node]}]}
        preferred = [{"weight": 100, "preference": term}]
        affinity = {"nodeAffinity": {"preferredDuringSchedulingIgnoredDuringExecution": preferred}}
        world.edit_profile(template={"spec": {"affinity": affinity}})

    def assert_at_home():
        assert node_of(world, name) == home
        assert world.exec(name, f"cat {world.uploads()}/f").stdout == "kept\n"

    world.profile()
    name, uid = world.start()
    home = node_of(world, name)
    world.exec(name, f"echo kept > {world.uploads()}/f")

    prefer(next(node for node in disks.nodes if node != home))
    world.ready(name, other_than=uid)
    assert_at_home()
    world.edit(name, suspend=True)
    world.reason(name, "Suspended")
    world.edit(name, suspend=False)
    assert_at_home()
    world.kube.delete("UserRuntime", name)
    world.runtime()
    assert_at_home()


def test_two_runtimes_of_a_new_user_run_on_one_node_20_times_of_20(world):
    def apart():
        selector = {"matchLabelKeys": ["userruntime.dev/home"], "labelSelector": {}}
        term = {"topologyKey": "kubernetes.io/hostname", **selector}
        preferred = [{"weight": 100, "podAffinityTerm": term}]
        return {"podAntiAffinity": {"preferredDuringSchedulingIgnoredDuringExecution": preferred}}

    world.profile()
    world.edit_profile(template={"spec": {"affinity": apart()}})  # so that the race is real
    world.rollout("Complete")
    losers = 0
    for batch in range(4):
        users = [world.user(f"{batch}{index}") for index in range(5)]
        pairs = [[world.runtime(f"{user[-2:]}{x}", user=user) for x in "ab"] for user in users]
        for user, pair in zip(users, pairs, strict=True):
            nodes = {node_of(world, name) for name in pair}
            assert nodes == {home["spec"]["node"] for home in world.homes(user)}
            assert len(nodes) == 1
            losers += sum(len(world.events(name)) for name in pair)
            for name in pair:
                world.kube.delete("UserRuntime", name)
    assert losers > 0


def test_a_home_that_is_moved_before_its_data_makes_no_empty_directory(world, disks):
    old, new = disks.nodes[:2]
    world.profile()
    home = world.home(world.user(), old)["metadata"]["name"]
    name, _ = world.start()
    world.kube.patch("UserHome", home, {"spec": {"node": new}})
    assert world.uploads() in world.reason(name, "DataMissing")
    assert disks.run(new, f"test -e {world.root} || echo absent") == "absent"

    disks.run(new, f"mkdir -p {world.uploads()}; echo copied > {world.uploads()}/f")
    assert node_of(world, name) == new
    assert world.exec(name, f"cat {world.uploads()}/f").stdout == "copied\n"

    uid = world.ready(name)
    world.kube.patch("UserHome", home, {"spec": {"node": old}})
    world.ready(name, other_than=uid)
    assert node_of(world, name) == old


def test_deleting_a_second_home_on_the_same_node_leaves_the_first(world):
    world.profile()
    name, uid = world.start()
    second = world.home(name, node_of(world, name))
    world.kube.delete("UserHome", second["metadata"]["name"])
    world.annotate(name, "restart-at", "now")
    world.ready(name, other_than=uid)


def test_an_offboarded_user_can_start_again(world, disks):
    world.profile(node=disks.nodes[0])
    name, _ = world.start()
    world.kube.delete("UserRuntime", name, propagationPolicy="Foreground")
    eventually(lambda: world.kube.get("UserRuntime", name) is None)
    disks.run(disks.nodes[0], f"rm -r {world.uploads()}")
    world.runtime()
    world.reason(name, "DataMissing")

    world.kube.delete("UserRuntime", name, propagationPolicy="Foreground")
    eventually(lambda: world.kube.get("UserRuntime", name) is None)
    world.kube.delete("UserHome", world.homes(name)[0]["metadata"]["name"])
    world.start()
