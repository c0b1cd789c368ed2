"""Headless Chromium and Firefox, with one interface. Neither can resolve a host name."""

import json
import socket
import subprocess
import time
from base64 import b64decode
from contextlib import contextmanager

from tests.support.build import CLEAN_ENVIRONMENT
from tests.support.components import require_tool

_CHROMIUM_FLAGS = (
    *("--headless", "--no-sandbox", "--disable-gpu", "--disable-dev-shm-usage", "--no-first-run"),
    *("--disable-background-networking", "--disable-component-update", "--no-proxy-server"),
    *("--host-resolver-rules=MAP * ~NOTFOUND", "--remote-debugging-pipe"),
)
_FIREFOX_PREFERENCES = {
    "marionette.port": 0,  # any free port, which Firefox then writes to the profile
    "network.dns.disabled": True,
    "network.trr.mode": 5,  # no DNS over HTTPS
    "network.proxy.type": 0,
    "network.captive-portal-service.enabled": False,
    "network.connectivity-service.enabled": False,
    "datareporting.policy.dataSubmissionEnabled": False,
    "app.normandy.enabled": False,
    "browser.newtabpage.enabled": False,
    "browser.startup.page": 0,
    "dom.ipc.processPrelaunch.enabled": False,
}
_TIMEOUT_SECONDS = 120
_CONTROL_KEY = "\ue009"  # in WebDriver
_DRAIN_EVENTS = "new Promise(resolve => setTimeout(() => setTimeout(resolve, 20)))"


class Browser:
    """A subclass supplies the operations that depend on the protocol."""

    def get_texts(self, selector):
        return self.evaluate_script(
            f"[...document.querySelectorAll({selector!r})].map(e => e.textContent)"
        )

    def drain_events(self):
        self.evaluate_script(_DRAIN_EVENTS)

    def click_element(self, selector):
        """A real mouse click, because only user input permits copying."""
        x, y = self.evaluate_script(
            "(e => { e.scrollIntoView({block: 'center'}); const box = e.getClientRects()[0];"
            " return [box.x + box.width / 2, box.y + box.height / 2].map(Math.floor); })"
            f"(document.querySelector({selector!r}))"
        )
        self.click_point(x, y)
        self.drain_events()

    def fill_input(self, selector, value):
        self.evaluate_script(
            f"(e => {{ e.value = {json.dumps(value)};"
            " e.dispatchEvent(new Event('input', {bubbles: true})); document.body.offsetHeight; })"
            f"(document.querySelector({selector!r}))"
        )

    def read_clipboard(self):
        """Paste into a temporary text area."""
        area = "document.querySelector('textarea')"
        self.evaluate_script(
            "document.body.appendChild(document.createElement('textarea')).focus()"
        )
        self.press_paste_keys()
        self.drain_events()
        return self.evaluate_script(f"(e => (e.remove(), e.value))({area})")


class Chromium(Browser):
    """Driven by the DevTools protocol, over a pair of pipes."""

    def __init__(self, process):
        self._process, self._buffer, self._session = process, b"", {}
        self._events = []
        page = self._call_method("Target.createTarget", url="about:blank")["targetId"]
        self._session = self._call_method("Target.attachToTarget", targetId=page, flatten=True)
        for domain in ("Page", "Runtime", "Log", "Network"):
            self._call_method(f"{domain}.enable")
        self.resize_viewport(1280, 1000)

    def _receive_message(self):
        while b"\0" not in self._buffer:
            chunk = self._process.stdout.read1()
            assert chunk, "Chromium closed its output pipe"
            self._buffer += chunk
        message, _, self._buffer = self._buffer.partition(b"\0")
        self._events.append(json.loads(message))
        return self._events[-1]

    def _call_method(self, method, **params):
        message = {"id": 1, "method": method, "params": params, **self._session}
        self._process.stdin.write(json.dumps(message).encode() + b"\0")
        self._process.stdin.flush()
        while "id" not in (reply := self._receive_message()):
            pass
        assert "result" in reply, reply
        return reply["result"]

    def _list_events(self, method):
        return [event["params"] for event in self._events if event.get("method") == method]

    def list_errors(self):
        """Exceptions, log entries, and requests other than that for the page itself."""
        requests = self._list_events("Network.requestWillBeSent")[1:]
        exceptions = self._list_events("Runtime.exceptionThrown")
        return exceptions + self._list_events("Log.entryAdded") + requests

    def open_url(self, url):
        for address in ("about:blank", url):
            self._events.clear()
            self._call_method("Page.navigate", url=address)
            while not self._list_events("Page.loadEventFired"):
                self._receive_message()

    def resize_viewport(self, width, height):
        size = {"width": width, "height": height, "deviceScaleFactor": 1, "mobile": False}
        self._call_method("Emulation.setDeviceMetricsOverride", **size)

    def evaluate_script(self, script):
        reply = self._call_method(
            "Runtime.evaluate", expression=script, returnByValue=True, awaitPromise=True
        )
        assert "exceptionDetails" not in reply, reply
        return reply["result"].get("value")

    def click_point(self, x, y):
        for event_type in ("mousePressed", "mouseReleased"):
            self._call_method(
                "Input.dispatchMouseEvent", type=event_type, x=x, y=y, button="left", clickCount=1
            )

    def press_paste_keys(self):
        self._call_method("Input.dispatchKeyEvent", type="keyDown", commands=["paste"])

    def capture_screenshot(self):
        return b64decode(self._call_method("Page.captureScreenshot")["data"])


class Firefox(Browser):
    """Driven by the Marionette protocol: JSON messages, each after its length and a colon."""

    def __init__(self, stream):
        self._stream = stream
        self._receive_message()  # the handshake
        self._call_method("NewSession")
        self._call_method("SetWindowRect", width=1280, height=1000)

    def _receive_message(self):
        length = b""
        while (byte := self._stream.read(1)) != b":":
            assert byte, "Firefox closed the connection"
            length += byte
        return json.loads(self._stream.read(int(length)))

    def _call_method(self, method, **params):
        message = json.dumps([0, 1, f"WebDriver:{method}", params]).encode()
        self._stream.write(b"%d:%s" % (len(message), message))
        self._stream.flush()
        _, _, error, result = self._receive_message()
        assert not error, error
        return result

    def list_errors(self):
        """The exceptions since the page was loaded."""
        return self.evaluate_script("window.errors ?? []")

    def open_url(self, url):
        for address in ("about:blank", url):
            self._call_method("Navigate", url=address)
        self.evaluate_script(
            "(window.errors = [], addEventListener('error', e => errors.push(e.message)))"
        )

    def evaluate_script(self, script):
        return self._call_method("ExecuteScript", script=f"return {script}", args=[])["value"]

    def _perform_actions(self, device, actions):
        source = {"type": device, "id": device, "actions": actions}
        self._call_method("PerformActions", actions=[source])

    def click_point(self, x, y):
        clicks = [{"type": name, "button": 0} for name in ("pointerDown", "pointerUp")]
        self._perform_actions("pointer", [{"type": "pointerMove", "x": x, "y": y}, *clicks])

    def press_paste_keys(self):
        keys = _CONTROL_KEY, "v"
        actions = [{"type": name, "value": key} for name in ("keyDown", "keyUp") for key in keys]
        self._perform_actions("key", actions)


@contextmanager
def launch_chromium(profile):
    # Chromium expects its pipes as descriptors 3 and 4.
    command = ["sh", "-c", 'exec "$@" 3<&0 4>&1 </dev/null >/dev/null 2>&1', "-"]
    command += [require_tool("chromium"), *_CHROMIUM_FLAGS, f"--user-data-dir={profile}"]
    with subprocess.Popen(command, stdin=subprocess.PIPE, stdout=subprocess.PIPE) as process:
        try:
            yield Chromium(process)
        finally:
            process.terminate()


@contextmanager
def launch_firefox(profile):
    lines = (f'user_pref("{k}", {json.dumps(v)});\n' for k, v in _FIREFOX_PREFERENCES.items())
    (profile / "user.js").write_text("".join(lines))
    command = [require_tool("firefox-esr"), "--headless", "--marionette", "--profile", profile]
    variables = CLEAN_ENVIRONMENT | {"HOME": str(profile), "MOZ_NO_REMOTE": "1"}
    with (
        open(profile / "output.log", "wb") as log,
        subprocess.Popen(command, env=variables, stdout=log, stderr=log) as process,
    ):
        try:
            address = "127.0.0.1", _wait_for_port(profile / "MarionetteActivePort", process)
            with (
                socket.create_connection(address, _TIMEOUT_SECONDS) as connection,
                connection.makefile("rwb") as stream,
            ):
                yield Firefox(stream)
        finally:
            process.terminate()


def _wait_for_port(path, process):
    deadline = time.monotonic() + _TIMEOUT_SECONDS
    while not (path.exists() and path.read_text().strip()):
        assert process.poll() is None, f"Firefox exited with status {process.returncode}"
        assert time.monotonic() < deadline, f"Firefox did not write {path}"
        time.sleep(0.1)
    return int(path.read_text())
