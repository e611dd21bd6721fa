import shutil
import time
from pathlib import Path
from types import SimpleNamespace

import pytest
from playwright.sync_api import sync_playwright

from tests.support import jobs
from tests.support.made_run import make_run


@pytest.fixture
def made(tmp_path):
    return make_run(tmp_path / "run", kinds=("representative", "representative"))


@pytest.fixture(scope="session")
def real(tmp_path_factory):
    """A real job, watched and asked for a capture as it ran. Its source is named like markup."""
    home = tmp_path_factory.mktemp("real")
    name, folder = "<img src=x onerror=alert(1)>", home / "run"
    program = jobs.build(
        shutil.copy(Path(__file__).with_name("programs") / "uneven.c", home / f"{name}.c"), home
    )
    with jobs.start(
        jobs.traced(2, folder, "--budget", "1MB", "--interval", "500ms", program, home / "stop")
    ) as job:
        try:
            while not (folder / "report.json").exists():
                assert job.poll() is None, job.stderr.read()
                time.sleep(0.1)
            watch = jobs.start([jobs.CLI, "watch", folder])
            watched = ""
            while "kept region" not in watched or watched.count("running for") < 5:
                watched += (line := watch.stdout.readline())
                assert line and "Failed while" not in line, watched
            captured = jobs.run([jobs.CLI, "capture", folder])
        finally:
            (home / "stop").touch()
        errors = job.communicate(timeout=60)[1]
    with watch:
        watched += watch.stdout.read()
    return SimpleNamespace(name=name, folder=folder, errors=errors, watched=watched, captured=captured.stdout)


@pytest.fixture(scope="module")
def browser():
    with sync_playwright() as playwright:
        yield playwright.chromium.launch(executable_path=jobs.need("chromium"))


@pytest.fixture
def visit(browser):
    """Opens a page with no network. A console error, dialog or request for anything else fails the test."""
    trouble = []
    context = browser.new_context(offline=True, viewport={"width": 1280, "height": 900})
    context.set_default_timeout(90_000)

    def open(path, before=lambda page: None):
        page = context.new_page()
        own = (path.as_uri(), "data:", "blob:")
        page.on("console", lambda message: message.type == "error" and trouble.append(message.text))
        page.on("pageerror", trouble.append)
        page.on("dialog", lambda dialog: (trouble.append(dialog.message), dialog.dismiss()))
        page.on("request", lambda request: request.url.startswith(own) or trouble.append(request.url))
        before(page)
        page.goto(path.as_uri())
        page.wait_for_selector("body[data-drawn]")
        return page

    yield open
    context.close()
    assert trouble == []
