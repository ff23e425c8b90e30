"""A stand-in for a scheduler and a node, which runs every pod of one namespace."""

import pathlib
import threading
from collections.abc import Callable, Iterable
from concurrent import futures

from cluster_dns import ClusterDns
from control_plane import Namespace, wait_for
from images import Image
from pod_runner import PodRunner
from sandbox import NODE_ADDRESS

_POLL_SECONDS = 0.25


class Node:
    def __init__(self, namespace: Namespace, images: Iterable[Image], folder: pathlib.Path) -> None:
        self.namespace = namespace
        self.dns = ClusterDns(NODE_ADDRESS, namespace)
        self.claims = folder / "claims"
        self.claims.mkdir()
        self.pods: list[PodRunner] = []  # All that it has ever run, in order.
        self.unschedulable: set[str] = set()  # The host names of pods that are kept waiting.
        self._folder = folder
        self._images = {image.name: image for image in images}
        self._closing = threading.Event()
        self._threads = futures.ThreadPoolExecutor(64)
        self._work = [self._threads.submit(self.dns.serve_forever)]
        # The EndpointSlice controller passes over the pods of a node that does not exist.
        namespace.plane.call("POST", "/api/v1/nodes", {"metadata": {"name": namespace.name}})
        self.repeat(self._follow_pods)

    def repeat(self, action: Callable[[], None]) -> None:
        """In the background, until the node is closed."""

        def loop() -> None:
            while not self._closing.wait(_POLL_SECONDS):
                action()

        self._work.append(self._threads.submit(loop))

    def wait_for[T](self, condition: Callable[[], T]) -> T:
        """Raises whatever has failed in the background meanwhile."""

        def check() -> T:
            for work in list(self._work):
                if work.done():
                    work.result()
            return condition()

        return wait_for(check)

    def latest(self, hostname: str) -> PodRunner:
        return [pod for pod in self.pods if pod.hostname == hostname][-1]

    def _follow_pods(self) -> None:
        known = {runner.pod["metadata"]["uid"]: runner for runner in self.pods}
        for pod in self.namespace.items("pods"):
            name, uid = pod["metadata"]["name"], pod["metadata"]["uid"]
            if uid in known:
                known[uid].pod = pod
            elif "nodeName" in pod["spec"]:
                folder = self._folder / f"{len(self.pods)}-{name}"
                folder.mkdir()
                runner = PodRunner(pod, self.namespace, folder)
                self.pods.append(runner)
                arguments = self._images, self.claims, self.dns.resolv_conf
                self._work.append(self._threads.submit(runner.run, *arguments))
            elif pod["spec"].get("hostname", name) not in self.unschedulable:
                binding = {"metadata": {"name": name}, "target": {"name": self.namespace.name}}
                self.namespace.call("POST", f"pods/{name}/binding", binding)

    def close(self) -> None:
        self._closing.set()
        self.dns.shutdown()
        self.dns.server_close()
        while futures.wait(self._work, _POLL_SECONDS).not_done:
            for pod in self.pods:
                pod.is_abandoned = True
        self._threads.shutdown()
        for pod in self.pods:  # pytest shows this for a test that has failed.
            for container, codes in pod.exit_codes().items():
                print(f"--- {pod.name} {pod.address} {container} {codes}")
                print(pod.log(container)[-3000:])
