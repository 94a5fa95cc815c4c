"""The steps of docs/kubernetes-recovery.md, on two real API servers. No operator runs."""

import json
import os
import shutil
import subprocess
from contextlib import AsyncExitStack
from functools import cache

import pytest

from lastro_dev.stack.home import Home
from tests.support import eventually
from tools import k8s_check
from tools.api_server import Refused, api_server
from tools.kubernetes import OVERLAYS, render

pytestmark = pytest.mark.slow

DATABASES = ("clusters.postgresql.cnpg.io", "--all-namespaces", "--selector=lastro/context")
WORKLOADS = ("deployments,jobs", "--all-namespaces", "--selector=app.kubernetes.io/part-of=lastro")
NO_SERVICES = "--selector=app.kubernetes.io/component!=service"

rendered = cache(render)


class Region:
    def __init__(self, kubectl):
        self.kubectl = kubectl

    def apply(self, overlay, *options, overlays=OVERLAYS):
        manifests = rendered(self.kubectl.program, overlay, overlays)
        self.kubectl("apply", "--filename=-", *options, items=manifests)

    def get(self, *what):
        found = json.loads(self.kubectl("get", *what, "--output=json"))["items"]
        return {each["metadata"]["name"]: each for each in found}

    def primaries(self):
        return {each["spec"]["replica"]["primary"] for each in self.get(*DATABASES).values()}

    def tokens(self):
        databases = self.get(*DATABASES).items()
        return {name: each["spec"]["replica"]["promotionToken"] for name, each in databases}

    def services(self):
        return set(self.get("deployments", "-A", "-l", "app.kubernetes.io/component=service"))

    def report(self, field, value_of):
        """Writes the status of each database, as the operator would."""
        for name, each in self.get(*DATABASES).items():
            status = json.dumps({"status": {field: value_of(name)}})
            place = (f"--namespace={each['metadata']['namespace']}", DATABASES[0], name)
            self.kubectl("patch", *place, "--subresource=status", "--type=merge", "-p", status)


@pytest.fixture(scope="module")
async def servers(shared, tmp_path_factory):
    async with AsyncExitStack() as ending:
        regions = []
        for name in ("a", "b"):
            (folder := tmp_path_factory.mktemp("regions") / name).mkdir()
            server = api_server(Home(folder), shared / "k8s-crds")
            regions.append(Region(await ending.enter_async_context(server)))
        yield regions


@pytest.fixture
async def regions(servers):
    """A bank that runs in the first, with the second as its standby."""
    a, b = servers
    for region in servers:
        region.kubectl("delete", *DATABASES)
        region.kubectl("delete", *WORKLOADS)
    a.apply("first-install")
    a.apply("production")
    b.apply("standby-region")

    def is_guarded(region, wrong_overlay):
        try:
            region.apply(wrong_overlay, "--selector=lastro/context", "--dry-run=server")
        except Refused as error:
            return "for another region" in str(error)

    # A server enforces a new policy about a second after storing it.
    await eventually(lambda: is_guarded(a, "standby-region") and is_guarded(b, "production"))
    return servers


def edited(tmp_path, file, changes):
    k8s = shutil.copytree(OVERLAYS.parent, tmp_path / "k8s")
    text = (k8s / file).read_text()
    for old, new in changes.items():
        assert old in text
        text = text.replace(old, new)
    (k8s / file).write_text(text)
    return k8s / "overlays"


def switch_over(old, new):
    configs = [region.kubectl.config for region in (old, new)]
    env = {
        "PATH": f"{old.kubectl.program.parent}{os.pathsep}{os.defpath}",
        "KUBECONFIG": os.pathsep.join(map(str, configs)),
        "HOME": str(configs[0].parent),
    }
    command = [OVERLAYS.parent / "switch-over.sh", *(each.parent.name for each in configs)]
    return subprocess.run(command, env=env, capture_output=True, text=True, timeout=120)


async def test_the_operators_definitions_accept_every_overlay_and_no_misspelt_field(
    shared, tmp_path, capsys
):
    async with api_server(Home(tmp_path), shared / "k8s-crds") as kubectl:
        k8s_check.check_overlays(kubectl)
        assert capsys.readouterr().out.count("objects accepted") == 6

        manifests = render(kubectl.program, "production")
        cluster = next(each for each in manifests if each["kind"] == "Cluster")
        cluster["spec"]["replica"]["promotionTokn"] = ""
        with pytest.raises(Refused, match="promotionTokn"):
            k8s_check.check(kubectl, manifests)


def test_a_lost_database_comes_back_only_from_an_archive_that_someone_named(regions, tmp_path):
    a, _ = regions
    a.kubectl("delete", "--namespace=lastro", "deployment/accounts", f"{DATABASES[0]}/accounts-db")

    with pytest.raises(Refused, match="names no archive"):
        a.apply("production", NO_SERVICES)
    assert "accounts-db" not in a.get(*DATABASES)

    changes = {"from: none": "from: accounts-db", "-a: accounts-db": "-a: accounts-db-2"}
    overlays = edited(tmp_path, "base/accounts/log/database.yaml", changes)
    a.apply("production", NO_SERVICES, overlays=overlays)
    assert {tuple(each["spec"]["bootstrap"]) for each in a.get(*DATABASES).values()} == {
        ("recovery",)
    }
    assert "accounts" not in a.services()

    a.apply("production", overlays=overlays)
    assert "accounts" in a.services()


def test_a_standby_takes_a_second_image_and_once_promoted_is_not_demoted_by_mistake(
    regions, tmp_path
):
    a, b = regions
    overlays = edited(tmp_path, "overlays/production/kustomization.yaml", {"Tag: ": "Tag: next-"})
    b.apply("standby-region", overlays=overlays)
    with pytest.raises(Refused, match="lastro/primary-region"):
        b.apply("promoted-region", "--selector=lastro/context")

    b.kubectl("annotate", *DATABASES, "--overwrite", "lastro/primary-region=region-b")
    b.apply("promoted-region", NO_SERVICES)
    assert (b.primaries(), b.services()) == ({"region-b"}, set())
    b.apply("promoted-region")

    with pytest.raises(Refused, match="lastro/primary-region"):
        b.apply("standby-region")
    assert (b.primaries(), b.services()) == ({"region-b"}, a.services())

    a.kubectl("delete", *WORKLOADS)
    a.kubectl("delete", *DATABASES)
    a.apply("demoted-region")
    with pytest.raises(Refused, match="lastro/primary-region"):
        a.apply("production", "--selector=lastro/context")
    assert a.primaries() == {"region-b"}


def test_a_switchover_hands_each_database_its_own_token_there_and_back(regions):
    a, b = regions
    refused = switch_over(a, b)
    assert refused.returncode == 1 and "Stop the services" in refused.stderr
    assert a.primaries() == {"region-a"}

    for old, new, region, demoted, promoted in (
        (a, b, "region-b", "demoted-region", "promoted-region"),
        (b, a, "region-a", "standby-region", "production"),
    ):
        tokens = {name: f"{name}-to-{region}" for name in old.get(*DATABASES)}
        old.kubectl("delete", *WORKLOADS)
        old.report("demotionToken", tokens.get)
        new.report("lastPromotionToken", tokens.get)

        done = switch_over(old, new)

        assert done.returncode == 0, done.stderr
        assert old.primaries() == new.primaries() == {region}
        assert new.tokens() == tokens
        assert set(old.tokens().values()) == {""}
        old.apply(demoted)
        new.apply(promoted)
        assert (len(old.services()), len(new.services())) == (0, 5)
