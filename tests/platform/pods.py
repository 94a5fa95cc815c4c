"""Plays the kubelet and the operators: runs a manifest's container as a process on loopback."""

import os
import re
import sys

import asyncpg

from lastro_dev.stack.authority import Authority
from lastro_dev.stack.child import Child
from tools.dev_secrets import dev_secrets

HOST_AND_PORT = re.compile(r"\b([a-z][a-z.-]*|0\.0\.0\.0):(\d{4,5})\b")
DATABASE = re.compile(r"//(app|owner):(\w+)@([a-z-]+)-rw:5432/lastro")


class Node:
    def __init__(self, manifests, home, plan):
        self.home, self.postgres, self.bin_dir = home, plan.servers["postgres"], plan.bin_dir
        self.trusted = plan.authority.certificate_file.read_text()
        self.objects = {_key(each): each for each in [*manifests, *dev_secrets(home)]}
        self.authority = Authority(home.folder("tls"))

    def of_kind(self, kind):
        return [each for (found, *_), each in self.objects.items() if found == kind]

    async def operate(self):
        """What cert-manager and CloudNativePG would do. All clusters share one server."""
        for certificate in self.of_kind("Certificate"):
            folder = self.authority.issue(certificate["spec"]["commonName"])
            files = {file.name: file.read_text() for file in folder.glob("tls.*")}
            self._add_secret(certificate, certificate["spec"]["secretName"], files)
        db = await asyncpg.connect(self.postgres.url)
        for cluster in self.of_kind("Cluster"):
            name, (role,) = cluster["metadata"]["name"], cluster["spec"]["managed"]["roles"]
            login = self._data("Secret", cluster, role["passwordSecret"]["name"])
            owner, password = (
                cluster["spec"]["bootstrap"]["initdb"]["owner"],
                self.home.secret(name + "-owner"),
            )
            for user, secret in ((owner, password), (role["name"], login["password"])):
                await db.execute(f"""CREATE ROLE "{name}-{user}" LOGIN PASSWORD '{secret}'""")
            await db.execute(f'CREATE DATABASE "{name}" OWNER "{name}-{owner}"')
            self._add_secret(cluster, f"{name}-app", {"password": password})
            self._add_secret(cluster, f"{name}-ca", {"ca.crt": self.trusted})
        await db.close()

    def address(self, pod, port):
        return self.home.address(f"{pod}:{port}")

    def pod(self, workload):
        name, spec = workload["metadata"]["name"], workload["spec"]["template"]["spec"]
        (container,), root = spec["containers"], self.home.folder(f"pod-{name}")
        volumes = {volume["name"]: volume for volume in spec["volumes"]}
        for mount in container["volumeMounts"]:
            (folder := root / mount["mountPath"].lstrip("/")).mkdir(parents=True)
            for path, text in self._files(workload, volumes[mount["name"]]).items():
                (folder / path).parent.mkdir(exist_ok=True)
                (folder / path).write_text(text)

        def localize(text):
            text = re.sub(r"/(etc|var/lib)/", rf"{root}/\1/", text)
            text = HOST_AND_PORT.sub(lambda found: self._resolve(workload, *found.groups()), text)
            text = re.sub(r"tls-port (\d+)", lambda found: f"tls-port {port(found[1])}", text)
            return text.replace("bind 0.0.0.0", "bind 127.0.0.1")

        def port(number):
            return self.address(name, number).rpartition(":")[2]

        env = {key: localize(value) for key, value in self._env(workload, container).items()}
        command = container.get("command") or [sys.executable, "-m", "lastro_cli"]
        command = [localize(part) for part in command + container.get("args", [])]
        probes = container.get("readinessProbe", {})
        probe = probes.get("grpc") or probes.get("tcpSocket") or {"port": 0}
        env["PATH"] = f"{self.bin_dir}{os.pathsep}{os.defpath}"
        env["LASTRO_HOME"] = str(root)
        return Child(
            name, command, self.address(name, probe["port"]), self.home.log_file(name), env
        )

    def _env(self, workload, container):
        env = {}
        for source in container.get("envFrom", []):
            kind, ref = (
                ("Secret", "secretRef") if "secretRef" in source else ("ConfigMap", "configMapRef")
            )
            data = self._data(kind, workload, source[ref]["name"])
            env |= {source.get("prefix", "") + key: value for key, value in data.items()}
        for each in container.get("env", []):
            if ref := each.get("valueFrom", {}).get("secretKeyRef"):
                env[each["name"]] = self._data("Secret", workload, ref["name"])[ref["key"]]
            elif each.get("valueFrom") == {"fieldRef": {"fieldPath": "status.podIP"}}:
                env[each["name"]] = "0.0.0.0"  # With a port, it resolves to this pod.
            else:
                env[each["name"]] = re.sub(r"\$\((\w+)\)", lambda m: env[m[1]], each["value"])
        for name, value in list(env.items()):
            if found := DATABASE.search(value):
                user, password, cluster = found.groups()
                place = f"//{cluster}-{user}:{password}@{self.postgres.child.address}/{cluster}"
                env[name] = value.replace(found[0], place)
                if user == "owner":
                    app = name.replace("_OWNER", "")
                    env[app] = env[app].replace("//", f"//{cluster}-")
        return env

    def _resolve(self, workload, host, port):
        """To the pod behind a Service, which must exist and offer that port."""
        if host == "0.0.0.0":
            return self.address(workload["metadata"]["name"], port)
        name, namespace, *_ = *host.split("."), workload["metadata"]["namespace"]
        service = self.objects["Service", namespace, name]["spec"]
        assert int(port) in [each["port"] for each in service["ports"]]
        return self.address(service["selector"]["app.kubernetes.io/name"], port)

    def _files(self, workload, volume):
        if projected := volume.get("projected"):
            parts = (self._files(workload, source) for source in projected["sources"])
            return {path: text for part in parts for path, text in part.items()}
        kind = "Secret" if "secret" in volume else "ConfigMap"
        if not (source := volume.get("secret") or volume.get("configMap")):
            return {}
        name = source.get("secretName") or source["name"]
        if source.get("optional") and _key(workload, kind, name) not in self.objects:
            return {}
        data = self._data(kind, workload, name)
        return {each["path"]: data[each["key"]] for each in source.get("items", [])} or data

    def _data(self, kind, neighbour, name):
        found = self.objects[_key(neighbour, kind, name)]
        return found.get("data") or found["stringData"]

    def _add_secret(self, neighbour, name, data):
        self.objects[_key(neighbour, "Secret", name)] = {"data": data}


def _key(manifest, kind="", name=""):
    metadata = manifest["metadata"]
    return kind or manifest["kind"], metadata.get("namespace"), name or metadata["name"]
