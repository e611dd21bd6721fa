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
    """Opens a page with no network. A console error, dialog or request for anything else fails the test.

    A live page may ask for the files beside it, and miss them.
    """
    trouble, contexts = [], []

    def open(path, before=lambda page: None, live=False, ready="body[data-drawn]", **device):
        contexts.append(
            browser.new_context(offline=True, **{"viewport": {"width": 1280, "height": 900}} | device)
        )
        page = contexts[-1].new_page()
        page.set_default_timeout(90_000)
        own = ((path.with_suffix("") if live else path).as_uri(), "data:", "blob:")

        def log(message):
            if message.type == "error" and not (live and "ERR_FILE_NOT_FOUND" in message.text):
                trouble.append(message.text)

        page.on("console", log)
        page.on("pageerror", trouble.append)
        page.on("dialog", lambda dialog: (trouble.append(dialog.message), dialog.dismiss()))
        page.on("request", lambda request: request.url.startswith(own) or trouble.append(request.url))
        before(page)
        page.goto(path.as_uri())
        page.wait_for_selector(ready)
        return page

    yield open
    for context in contexts:
        context.close()
    assert trouble == []
