import shutil
import sys
import tarfile

import pytest

from tests.support.harness import Server
from tests.support.installing import install, once, run
from tests.support.webhooks import event


class Installed(Server):
    def command_line(self):
        return ["sh", "-c", f'cd "$0" && exec "$1" serve --port {self.port}', self.project, self.program]


@pytest.fixture(scope="session")
def built(common_folder, checkout, pinned):
    """The sdist, and the wheel made from it, from a checkout with private files lying about."""

    def build(folder):
        source = shutil.copytree(checkout, folder / "source")
        for name in ("config.toml", "customers.db", ".env"):
            (source / name).write_text("private")
        run(sys.executable, "-m", "build", "--outdir", folder, source, cwd=folder)

    folder = once(common_folder / "built", build)
    return {"wheel": next(folder.glob("*.whl")), "sdist": next(folder.glob("*.tar.gz"))}


@pytest.mark.parametrize("form", ["wheel", "sdist", "git"])
def test_an_installed_bridge_passes_its_demo(built, checkout, pinned, tmp_path, form):
    program = install(built.get(form, f"git+{checkout.as_uri()}"), tmp_path / "venv", pinned)

    assert "accepted" in run(program, "demo", "--exit", cwd=tmp_path, env={"TMPDIR": str(tmp_path)})


@pytest.mark.parametrize("database_kind", ["sqlite"])
def test_the_wheel_writes_a_project_that_serves_and_sends(built, pinned, tmp_path, prepare_server):
    server = prepare_server(kind=Installed)
    server.program, server.project = install(built["wheel"], tmp_path / "venv", pinned), tmp_path / "new"
    del server.env["BRIDGE_CONFIG"], server.env["DATABASE_URL"]

    run(server.program, "init", server.project, cwd=tmp_path)
    server.start()

    assert server.post("clerk", event("welcome")).status_code == 200
    assert len(server.provider.delivered) == 1
    assert (server.project / "bridge.db").exists()


def test_what_the_docker_image_is_given_installs_and_validates(checkout, pinned, tmp_path):
    (app := tmp_path / "app").mkdir()
    allowed = [line[1:] for line in (checkout / ".dockerignore").read_text().split("\n") if line[:1] == "!"]
    for path in (checkout / name for name in allowed if name != "config.toml"):
        (shutil.copytree if path.is_dir() else shutil.copy)(path, app / path.name)

    program = install(app, tmp_path / "venv", pinned)

    assert "is valid" in run(program, "check", cwd=app)


def test_the_sdist_can_be_deployed_and_holds_nothing_private(built):
    with tarfile.open(built["sdist"]) as sdist:
        top = {name.split("/")[1] for name in sdist.getnames()}

    assert {"Procfile", "requirements.txt", "Dockerfile", "Makefile", "templates", "tests", "docs"} <= top
    assert not top & {"config.toml", "customers.db", ".env"}
