"""Opening a report in Chromium, with no network."""

import html
import json
import os
import re
import shutil
import subprocess
import tempfile
from pathlib import Path

import pytest

# The reports allow no script, so a page around them does the looking.
_VIEWER = """<iframe src="{address}" width="1300" height="900" onload="
const page = this.contentDocument;
document.body.textContent = JSON.stringify({{
  pictures: [...page.images].map(image => image.naturalWidth),
  titles: [...page.querySelectorAll('h3')].map(title => title.textContent),
  outside: [...page.querySelectorAll('[src], link[href]')]
    .map(item => item.src || item.href).filter(address => !address.startsWith('data:')),
}})"></iframe>"""


def open_offline(report):
    """Return the width of each picture that the browser decoded, and the sections' titles."""
    if not (browser := shutil.which("chromium") or shutil.which("google-chrome")):
        stop = pytest.fail if os.environ.get("BOLDSIFT_REQUIRE_TEST_DATA") else pytest.skip
        stop("install Chromium to open the reports")
    with tempfile.TemporaryDirectory(ignore_cleanup_errors=True) as folder:
        viewer = Path(folder, "viewer.html")
        viewer.write_text(_VIEWER.format(address=report.as_uri()))
        command = [
            *(browser, "--headless", "--disable-gpu", "--no-first-run", "--disable-quic"),
            *("--disable-background-networking", "--disable-component-update", "--disable-sync"),
            *("--host-resolver-rules=MAP * ~NOTFOUND", "--allow-file-access-from-files"),
            *["--no-sandbox"] * (os.geteuid() == 0),
            *(f"--user-data-dir={folder}/profile", "--dump-dom", viewer.as_uri()),
        ]
        shown = subprocess.run(command, capture_output=True, text=True, timeout=120).stdout
    page = json.loads(html.unescape(re.search("<body>(.*)</body>", shown, re.S)[1]))
    assert page["outside"] == []
    return page
