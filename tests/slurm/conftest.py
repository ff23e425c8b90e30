import pytest

from slurm_site import NODES, Site, wait_for, what_is_missing


@pytest.fixture(scope="session")
def running_site(tmp_path_factory):
    if missing := what_is_missing():
        pytest.skip("needs " + ", ".join(missing))
    with Site(tmp_path_factory.mktemp("site")) as site:
        site.start()
        yield site


@pytest.fixture
def site(running_site):
    """However a test's jobs end, they must leave no process, and no file on a node."""
    yield running_site
    running_site.cancel_all()

    def left():
        return [*running_site.processes("alice"), *running_site.processes("bob")]

    wait_for(lambda: not left(), lambda: str(left()))
    for node in NODES:
        assert running_site.output("find", "/tmp", "/dev/shm", "-type", "f", host=node) == ""
