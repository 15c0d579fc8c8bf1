"""A real `sowloop review --web`, a client of it, and a browser."""

import re
import shutil
import time
from contextlib import contextmanager

import httpx2
import psutil

PATIENCE = 60_000  # ms


class Client(httpx2.Client):
    def __init__(self, link):
        url = httpx2.URL(link)
        self.link, self.origin, self.port = link, f"http://127.0.0.1:{url.port}", url.port
        self.root = self.origin + url.path.removesuffix("/")
        super().__init__(base_url=self.root, trust_env=False, follow_redirects=True, timeout=120)

    def at(self, path):
        """The link, to another page."""
        return self.link.replace("/?", f"{path}?")

    def page(self, path, status=200, **params):
        response = self.get(path, params=params)
        assert response.status_code == status, response.text
        return response.text

    def form(self, path):
        """The fields that a browser would send from this page."""
        fields = {}
        for name, value in re.findall(r'<input[^>]* name="(\w+)" value="([^"]*)"', self.page(path)):
            fields.setdefault(name, []).append(value)
        return fields

    def send_form(self, path, fields, **headers):
        response = self.post(path, data=fields, headers={"Origin": self.origin, **headers})
        while "data-busy" in response.text:
            time.sleep(0.1)
            response = self.get(response.url)
        return response


@contextmanager
def served(world, *args, opened=True):
    """Unless the link is to be `opened` here, it is left for a browser."""
    with world.start("review", "--web", *args) as server:
        try:
            link = server.stdout.readline().strip()
            server.stderr.readline()  # it has found its key, or that it has none
            with Client(link) as client:
                client.process = psutil.Process(server.pid)
                if opened:
                    client.get(link)
                yield client
        finally:
            server.terminate()
        said = server.stderr.read()
        assert "Traceback" not in said, said


@contextmanager
def browsing(**options):
    """A tab of Chromium. A script's error, a breach of the content policy or a request to elsewhere is a failure."""
    from playwright.sync_api import expect, sync_playwright

    faults = []
    expect.set_options(timeout=PATIENCE)
    with sync_playwright() as driver, driver.chromium.launch(executable_path=shutil.which("chromium")) as browser:
        page = browser.new_context(**options).new_page()
        page.set_default_timeout(PATIENCE)
        page.on("pageerror", lambda error: faults.append(error))
        page.on("console", lambda said: "Content Security Policy" in said.text and faults.append(said.text))
        page.on("request", lambda sent: sent.url.startswith("http://127.0.0.1:") or faults.append(sent.url))
        yield page
    assert faults == []


def press(page, *keys):
    for key in keys:
        page.keyboard.press(key)


def leave_by(page, *keys):
    with page.expect_navigation():
        press(page, *keys)
