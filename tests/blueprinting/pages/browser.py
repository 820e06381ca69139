"""Headless Chromium, driven over a pipe with its DevTools protocol."""

import json
import os
import select
import shutil
import subprocess
import sys
from base64 import b64decode
from itertools import count

import pytest

FLAGS = [
    "--headless",
    "--disable-gpu",
    "--disable-quic",
    "--no-first-run",
    "--disable-background-networking",
    "--disable-component-update",
    "--disable-sync",
    "--remote-debugging-pipe",
    "--window-size=1600,900",
]
# Chromium reads commands from descriptor 3 and answers on 4.
LAUNCH = """
import os, sys
os.dup2(0, 3), os.dup2(1, 4), os.dup2(2, 1)
os.execv(sys.argv[1], sys.argv[1:])
"""


class Browser:
    def __init__(self, program, profile):
        as_root = ["--no-sandbox"] if os.geteuid() == 0 else []
        self.process = subprocess.Popen(
            [sys.executable, "-c", LAUNCH, program, *FLAGS, *as_root, f"--user-data-dir={profile}"],
            stdin=subprocess.PIPE,
            stdout=subprocess.PIPE,
            stderr=subprocess.DEVNULL,
            bufsize=0,
        )
        self.ids, self.unread, self.events, self.session = count(1), b"", [], {}
        target = self.send("Target.createTarget", url="about:blank")
        self.session = self.send("Target.attachToTarget", **target, flatten=True)
        for domain in ("Page", "Runtime", "Log", "Network"):
            self.send(f"{domain}.enable")

    def receive(self):
        while b"\0" not in self.unread:
            assert select.select([self.process.stdout], [], [], 120)[0], "Chromium does not answer"
            piece = self.process.stdout.read(2**20)
            assert piece, "Chromium has gone"
            self.unread += piece
        message, _, self.unread = self.unread.partition(b"\0")
        return json.loads(message)

    def send(self, method, **parameters):
        request = {"id": next(self.ids), "method": method, "params": parameters, **self.session}
        self.process.stdin.write(json.dumps(request).encode() + b"\0")
        while (message := self.receive()).get("id") != request["id"]:
            self.events.append(message)
        assert "error" not in message, message
        return message["result"]

    def open(self, path, fragment=""):
        for url in ("about:blank", path.as_uri() + fragment):
            self.events.clear()
            self.send("Page.navigate", url=url)
            while not self.seen("Page.loadEventFired"):
                self.events.append(self.receive())

    def seen(self, method):
        return [event["params"] for event in self.events if event.get("method") == method]

    def value(self, expression):
        answer = self.send(
            "Runtime.evaluate", expression=expression, returnByValue=True, awaitPromise=True
        )
        assert "exceptionDetails" not in answer, answer
        return answer["result"].get("value")

    def texts(self, selector):
        """The words of each visible match."""
        return self.value(
            f"[...document.querySelectorAll({json.dumps(selector)})]"
            ".filter(e => e.checkVisibility()).map(e => e.innerText.trim().split(/\\s+/).join(' '))"
        )

    def click(self, selector, start=""):
        """With the mouse, on the first visible match whose text begins with `start`."""
        x, y = self.value(
            f"{{const e = [...document.querySelectorAll({json.dumps(selector)})].find("
            f"e => e.checkVisibility() && e.textContent.trim().startsWith({json.dumps(start)}));"
            "e.scrollIntoView({block: 'nearest'}); const box = e.getBoundingClientRect();"
            "[box.left + 6, box.top + box.height / 2]}"
        )
        for kind in ("mousePressed", "mouseReleased"):
            self.send("Input.dispatchMouseEvent", type=kind, x=x, y=y, button="left", clickCount=1)
        self.settle()

    def press(self, key):
        self.send("Input.dispatchKeyEvent", type="keyDown", key=key)
        self.settle()

    def type(self, text):
        self.send("Input.insertText", text=text)
        self.settle()

    def settle(self):
        self.value("new Promise(done => requestAnimationFrame(() => setTimeout(done)))")

    def screenshot(self, path):
        path.write_bytes(b64decode(self.send("Page.captureScreenshot")["data"]))

    def assert_quiet_and_offline(self):
        self.settle()
        assert not self.seen("Runtime.exceptionThrown")
        assert not self.seen("Log.entryAdded")
        assert len(self.seen("Network.requestWillBeSent")) == 1  # the page itself

    def close(self):
        self.process.stdin.close()  # which ends Chromium
        try:
            self.process.wait(30)
        finally:
            self.process.kill()
            self.process.stdout.close()


@pytest.fixture(scope="module")
def browser(tmp_path_factory):
    names = ("chromium", "chromium-browser", "google-chrome")
    if not (program := next(filter(None, map(shutil.which, names)), None)):
        pytest.skip("Chromium is not on PATH")
    opened = Browser(program, tmp_path_factory.mktemp("profile"))
    yield opened
    opened.close()
