"""What a real API server makes of the manifests. No pod runs, so this needs no root."""

import pytest

from control_plane import ApiError, wait_for
from images import DEPLOY
from tfjob_operator import tasks_of


def submit(namespace, name, *flags, change=None):
    """Applies a manifest, and creates the pods that an operator would make of it."""
    text = (DEPLOY / "kubernetes" / name).read_text()
    if change:
        assert change[0] in text
        text = text.replace(*change)
    namespace.apply(text, *flags)
    for job in namespace.items("tfjobs"):
        for pod, service in tasks_of(job):
            namespace.call("POST", "pods", pod)
            namespace.call("POST", "services", service)


@pytest.mark.parametrize("side", ["--server-side=false", "--server-side=true"])
@pytest.mark.parametrize(("name", "count"), [("job.yaml", 4), ("tfjob.yaml", 5)])
def test_the_pods_are_admitted_as_restricted(namespace, name, count, side):
    submit(namespace, name, side)
    wait_for(lambda: len(namespace.items("pods")) == count)
    for pod in namespace.items("pods"):
        for container in pod["spec"]["containers"] + pod["spec"].get("initContainers", []):
            # Without a tag it would be Always, and an image that was built here would not be used.
            assert container["imagePullPolicy"] == "IfNotPresent"


@pytest.mark.parametrize(
    ("name", "field"),
    [
        ("job.yaml", "publishNotReadyAddresses"),
        ("job.yaml", "terminationGracePeriodSeconds"),
        ("tfjob.yaml", "cleanPodPolicy"),
        ("tfjob.yaml", "terminationGracePeriodSeconds"),
        ("tfjob.yaml", "shareProcessNamespace"),
    ],
)
def test_a_misspelt_field_is_refused(namespace, name, field):
    with pytest.raises(ApiError, match=f"unknown field.*{field}x"):
        submit(namespace, name, change=(field, field + "x"))


@pytest.mark.parametrize("name", ["job.yaml", "tfjob.yaml"])
def test_a_pod_that_may_gain_privileges_is_refused(namespace, name):
    with pytest.raises(ApiError, match="PodSecurity.*restricted"):
        submit(namespace, name, change=("Escalation: false", "Escalation: true"))
