"""How closely an open page follows a job that makes very many calls, and then hangs. Needs Chromium.

python -m benchmarks.live_page [--seconds 36]
"""

import argparse
import json
import sys
import tempfile
import time
from itertools import pairwise
from pathlib import Path

from playwright.sync_api import sync_playwright

from tests.support import jobs

LATEST_HANG = 5.0


def follow(page, folder):
    """The times at which the page changed, whether it ever doubted the job, and how late it showed the hang."""
    changes, doubted, reported = {}, False, None
    while not page.locator("#ending").count():
        changes.setdefault(page.get_attribute("body", "data-drawn"), time.monotonic())
        doubted |= "killed" in page.inner_text("#live")
        if not reported and json.loads((folder / "report.json").read_text())["hang"]:
            reported = time.monotonic()
        time.sleep(0.2)
    return list(changes.values()), doubted, time.monotonic() - (reported or time.monotonic())


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--seconds", type=float, default=36)
    options = parser.parse_args()
    with tempfile.TemporaryDirectory() as scratch, sync_playwright() as playwright:
        page = playwright.chromium.launch(executable_path=jobs.need("chromium")).new_page()
        program, folder = (
            jobs.build(Path(__file__).parent / "programs" / "chatty.c", scratch),
            Path(scratch, "run"),
        )
        with jobs.start(jobs.traced(2, folder, program, options.seconds)) as job:
            try:
                while not (folder / "report.html").exists():
                    time.sleep(0.2)
                page.goto((folder / "report.html").as_uri())
                changes, doubted, late = follow(page, folder)
                report = json.loads((folder / "report.json").read_text())
            finally:
                job.terminate()
                job.communicate()
    longest = max(after - before for before, after in pairwise(changes))
    print(f"{len(changes)} updates, at most {longest:.1f} s apart; called the job dead: {doubted}")
    print(f"the hang showed {late:.1f} s after it was reported; {report['overhead']}")
    sys.exit(0 if late <= LATEST_HANG and not doubted else "a target was missed")


if __name__ == "__main__":
    main()
