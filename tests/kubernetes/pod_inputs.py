"""What a kubelet fetches for a pod's containers: their variables and volumes."""

import base64
import os
import pathlib
import re
import stat

from container import expand
from control_plane import Namespace, Object


def variables_of(container: Object, pod: Object, namespace: Namespace) -> dict[str, str]:
    variables: dict[str, str] = {}
    for source in container.get("envFrom", []):
        variables |= namespace.call("GET", "configmaps/" + source["configMapRef"]["name"])["data"]
    for entry in container.get("env", []):
        if "valueFrom" in entry:
            path = entry["valueFrom"]["fieldRef"]["fieldPath"]
            ((table, key),) = re.findall(r"^metadata\.(\w+)\['(.*)'\]$", path)
            variables[entry["name"]] = pod["metadata"][table].get(key, "")
        else:
            variables[entry["name"]] = expand(entry["value"], variables)
    return variables


def _give_to_group(volume: pathlib.Path, group: int, access: int) -> None:
    for path in [volume, *volume.rglob("*")]:
        os.chown(path, -1, group)
        path.chmod(path.stat().st_mode | access | (stat.S_ISGID | 0o110 if path.is_dir() else 0))


def _belongs_to_group(volume: pathlib.Path, group: int) -> bool:
    wanted = stat.S_ISGID | 0o770
    return volume.stat().st_gid == group and volume.stat().st_mode & wanted == wanted


def volumes_of(
    pod: Object, namespace: Namespace, folder: pathlib.Path, claims: pathlib.Path
) -> dict[str, pathlib.Path]:
    """A claim is a folder of `claims`, which begins as root's and honours fsGroup."""
    security, volumes = pod["spec"]["securityContext"], {}
    group = security.get("fsGroup")
    for volume in pod["spec"].get("volumes", []):
        if secret := volume.get("secret"):
            path = folder / volume["name"]
            path.mkdir()
            files = namespace.call("GET", "secrets/" + secret["secretName"])["data"]
            for name, data in files.items():
                (path / name).write_bytes(base64.b64decode(data))
                (path / name).chmod(secret["defaultMode"])
            if group is not None:
                _give_to_group(path, group, 0o440)
        else:
            name = volume["persistentVolumeClaim"]["claimName"]
            namespace.call("GET", "persistentvolumeclaims/" + name)
            path = claims / name
            path.mkdir(0o755, exist_ok=True)
            is_lazy = security.get("fsGroupChangePolicy") == "OnRootMismatch"
            if group is not None and not (is_lazy and _belongs_to_group(path, group)):
                _give_to_group(path, group, 0o660)
        volumes[volume["name"]] = path
    return volumes
