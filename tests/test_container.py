"""What can be checked quickly. `scripts/test-image` builds and runs the rest."""

import importlib.util
import re
import shutil
import subprocess
import sysconfig
import tomllib
from pathlib import Path

import pytest
import yaml

ROOT = Path(__file__).parent.parent
DOCKERFILE = (ROOT / "Dockerfile").read_text("utf-8")


def argument_of(instruction):
    return re.search(rf"(?m)^{instruction} (.*)", DOCKERFILE)[1]


def test_hadolint_has_no_complaint():
    hadolint = shutil.which("hadolint", path=sysconfig.get_path("scripts")) or pytest.skip("needs hadolint")
    done = subprocess.run([hadolint, "--no-color", "Dockerfile"], cwd=ROOT, capture_output=True, text=True)
    assert (done.returncode, done.stdout) == (0, "")


def test_the_build_is_given_what_the_package_needs_and_no_more():
    project = tomllib.loads((ROOT / "pyproject.toml").read_text("utf-8"))["project"]
    copied = {name for line in re.findall(r"(?m)^COPY (?!--from)(.*)", DOCKERFILE) for name in line.split()[:-1]}
    let_in = set(re.findall(r"(?m)^!(.*)", (ROOT / ".dockerignore").read_text("utf-8")))
    assert copied == let_in >= {project["readme"], *project["license-files"]}


def test_the_modules_that_the_build_imports_exist():
    modules = re.findall(r"\bagentshelf(?:\.\w+)+", DOCKERFILE)
    assert modules
    assert [module for module in modules if not importlib.util.find_spec(module)] == []


def test_the_images_variables_are_only_defaults(scratch):
    del scratch.env["AGENTSHELF_CONFIG"]
    top = scratch.root / "image"
    scratch.env |= {name: str(top / folder) for name, folder in re.findall(r"(AGENTSHELF_\w+)=/(\S+)", DOCKERFILE)}
    scratch.run("write", "a.md")
    assert (top / "data/shelf.db").exists()
    scratch.folder("image", {"config/config.yaml": "store: ../data/other.db"})
    scratch.run("write", "a.md")
    assert (top / "data/other.db").exists()


def test_the_compose_example_fits_the_image():
    service = yaml.safe_load((ROOT / "config/compose.yaml").read_text("utf-8"))["services"]["agentshelf"]
    assert (ROOT / "config" / service["build"] / "Dockerfile").exists()
    assert service["ports"] == [f"127.0.0.1:8000:{argument_of('EXPOSE')}"]
    assert service["volumes"] == [f"data:{argument_of('VOLUME')}"]


def test_the_compose_example_publishes_the_viewer_of_that_store_on_loopback_only():
    services = yaml.safe_load((ROOT / "config/compose.yaml").read_text("utf-8"))["services"]
    *command, port = services["viewer"]["command"]
    assert command == ["ui", "--host", "0.0.0.0", "--port"]
    # The same port outside as in, so that the address in the log is right.
    assert services["viewer"]["ports"] == [f"127.0.0.1:{port}:{port}"]
    assert services["viewer"]["volumes"] == services["agentshelf"]["volumes"]


def test_the_replicas_example_fits_the_image_and_its_database():
    services = yaml.safe_load((ROOT / "config/compose-replicas.yaml").read_text("utf-8"))["services"]
    replicas, database = services["agentshelf"], services["database"]["environment"]
    assert "[documents,postgres,semantic]" in DOCKERFILE
    assert (replicas["deploy"]["replicas"], replicas["ports"]) == (2, [f"127.0.0.1:8000-8001:{argument_of('EXPOSE')}"])
    url = "postgresql://{POSTGRES_USER}:{POSTGRES_PASSWORD}@database/{POSTGRES_USER}".format(**database)
    assert replicas["environment"]["AGENTSHELF_STORE"] == url


def test_the_caddy_example_lets_nothing_round_the_proxy():
    services = yaml.safe_load((ROOT / "config/compose-caddy.yaml").read_text("utf-8"))["services"]
    server, caddy = services["agentshelf"], services["caddy"]
    assert "ports" not in server
    assert server["environment"]["AGENTSHELF_PUBLIC_URL"] == f"https://{caddy['environment']['SHELF_HOST']}"
    caddyfile = ROOT / "config" / caddy["volumes"][0].partition(":")[0]
    assert f"agentshelf:{argument_of('EXPOSE')}" in caddyfile.read_text("utf-8")
