"""The image, the manifests and the unit agree with the program and with their configs."""

import re
import shutil
import sys
import zipfile
from pathlib import Path

import pytest
import yaml

from monitor.config.load import load
from tests.deploy.tools import DEPLOY, ROOT, read_yaml, rewrite, run, tool


def test_every_monitor_config_has_a_test():
    assert {path.parent.name for path in DEPLOY.rglob("monitor.yaml")} == {"compose", "kubernetes", "systemd"}


def test_what_the_image_copies_builds_a_whole_wheel(tmp_path):
    tool("hadolint")  # Installed along with a setuptools that can build it.
    lines = re.findall(r"^COPY (?!--from)(.+) \S+$", (DEPLOY / "Dockerfile").read_text(), re.MULTILINE)
    copied = {name for line in lines for name in line.split()}
    assert copied == set(re.findall(r"^!(.+)", (DEPLOY / "Dockerfile.dockerignore").read_text(), re.MULTILINE))
    (context := tmp_path / "context").mkdir()
    for name in copied:
        if (ROOT / name).is_dir():
            shutil.copytree(ROOT / name, context / name, ignore=shutil.ignore_patterns("__pycache__"))
        else:
            shutil.copy(ROOT / name, context)
    files = {path.relative_to(context).as_posix() for path in context.glob("*/**/*") if path.is_file()}
    run(sys.executable, "-m", "pip", "wheel", "--no-deps", "--no-build-isolation", "--no-index", context, cwd=tmp_path)
    with zipfile.ZipFile(next(tmp_path.glob("*.whl"))) as wheel:
        assert {re.sub("^migrations/", "monitor/migrations/", name) for name in files} <= set(wheel.namelist())
        assert "monitor/migrations/env.py" in wheel.namelist()


@pytest.fixture(scope="module")
def manifests():
    built = yaml.safe_load_all(run("kustomize", "build", DEPLOY / "kubernetes").stdout)
    return {(one["kind"], one["metadata"]["name"]): one for one in built}


@pytest.fixture
def pod(manifests):
    return manifests["Deployment", "classifier-monitor"]["spec"]["template"]


def test_the_pods_config_loads_from_its_secret(pod, tmp_path):
    [container] = pod["spec"]["containers"]
    mounts = {mount["name"]: mount["mountPath"] for mount in container["volumeMounts"]}
    secret = {
        "source-url": "postgresql://reader@db/app",
        "store-url": "postgresql://monitor@db/monitor",
        "token": "t0k",
    }
    for key, value in secret.items():
        (tmp_path / key).write_text(value)
    path = rewrite(DEPLOY / "kubernetes/monitor.yaml", tmp_path / "monitor.yaml", {mounts["secrets"]: tmp_path})
    settings = load(path)
    assert settings.listen == ("0.0.0.0", container["ports"][0]["containerPort"])
    assert (settings.auth.token, settings.store.database) == ("t0k", "monitor")
    assert container["workingDir"] == mounts["config"]


def test_only_readiness_waits_for_the_backfill(pod):
    [container] = pod["spec"]["containers"]
    paths = [container[f"{probe}Probe"]["httpGet"]["path"] for probe in ("startup", "liveness", "readiness")]
    assert paths == ["/healthz", "/healthz", "/readyz"]


def test_the_pod_is_restricted_and_runs_as_the_images_user(pod):
    own, [container] = pod["spec"]["securityContext"], pod["spec"]["containers"]
    assert own["runAsNonRoot"] and own["seccompProfile"] == {"type": "RuntimeDefault"}
    assert f"USER {own['runAsUser']}:{own['runAsGroup']}\n" in (DEPLOY / "Dockerfile").read_text()
    assert container["securityContext"] == {
        "allowPrivilegeEscalation": False,
        "readOnlyRootFilesystem": True,
        "capabilities": {"drop": ["ALL"]},
    }


def test_the_scrape_job_finds_every_pod(manifests, pod):
    [job] = read_yaml(DEPLOY / "prometheus/scrape-kubernetes.yml")["scrape_configs"]
    name, namespace, *_ = job["dns_sd_configs"][0]["names"][0].split(".")
    service = manifests["Service", name]
    assert service["metadata"]["namespace"] == namespace
    assert service["spec"]["clusterIP"] == "None" and service["spec"]["publishNotReadyAddresses"]
    assert service["spec"]["selector"] == pod["metadata"]["labels"]
    assert f'job="{job["job_name"]}"' in (DEPLOY / "prometheus/rules.yml").read_text()


def test_the_units_config_stores_where_the_unit_can_write(monkeypatch):
    monkeypatch.setenv("DB_PASSWORD", "made-up-password")
    state = re.search("^StateDirectory=(.+)", (DEPLOY / "systemd/classifier-monitor.service").read_text(), re.MULTILINE)
    assert Path(load(DEPLOY / "systemd/monitor.yaml").store.database).parent == Path("/var/lib", state[1])
