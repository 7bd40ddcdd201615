"""Drives headless browsers, each in a network namespace with no network."""

import base64
import fcntl
import json
import os
import select
import subprocess
from pathlib import Path

from support.isolation import without_network
from support.tools import tool

FLAGS = """--headless --disable-gpu --disable-quic --no-first-run --disable-background-networking
    --disable-component-update --disable-sync --disable-dev-shm-usage --remote-debugging-pipe"""
PATIENCE_S = 120
HEIGHT = 800
# Chromium's number and WebDriver's character for each key that is not text.
KEYS = {
    "Tab": (9, "\ue004"),
    "Enter": (13, "\ue006"),
    "Escape": (27, "\ue00c"),
    "ArrowLeft": (37, "\ue012"),
    "ArrowUp": (38, "\ue013"),
    "ArrowRight": (39, "\ue014"),
    "ArrowDown": (40, "\ue015"),
}


class Browser:
    """What a user does, in terms of each browser's evaluate() and mouse()."""

    def settle(self):
        self.evaluate("new Promise(done => requestAnimationFrame(() => setTimeout(done)))")

    def move(self, x, y):
        self.mouse(("move", x, y))

    def click(self, x, y):
        self.mouse(("move", x, y), ("down", x, y), ("up", x, y))

    def drag(self, start, end, y):
        self.mouse(("move", start, y), ("down", start, y), ("move", end, y), ("up", end, y))

    def bounds(self, selector):
        element = f"document.querySelector({json.dumps(selector)})"
        return self.evaluate(f"{element}.getBoundingClientRect().toJSON()")

    def click_on(self, selector):
        box = self.bounds(selector)
        assert box["width"], f"{selector} is not shown"
        self.click(box["x"] + box["width"] / 2, box["y"] + box["height"] / 2)

    def text(self, selector):
        return self.evaluate(f"document.querySelector({json.dumps(selector)}).innerText")


class Chromium(Browser):
    """Driven over its debugging pipe."""

    def __init__(self, folder):
        its_input, self.commands = os.pipe()
        self.replies, its_output = os.pipe()
        ends = [fcntl.fcntl(end, fcntl.F_DUPFD, 10) for end in (its_input, its_output)]
        # In its namespace the browser is root, and then it does not start with its sandbox.
        command = [tool("chromium"), *FLAGS.split(), "--no-sandbox", f"--user-data-dir={folder}"]
        redirected = ["bash", "-c", f'exec "$@" 3<&{ends[0]} 4>&{ends[1]}', "-", *command]
        quiet = {name: subprocess.DEVNULL for name in ("stdin", "stdout", "stderr")}
        self.process = subprocess.Popen(without_network(*redirected), pass_fds=ends, **quiet)
        for end in (its_input, its_output, *ends):
            os.close(end)
        self.unread, self.events, self.last_id, self.session = b"", [], 0, {}
        target = self.call("Target.createTarget", url="about:blank")
        self.session = self.call("Target.attachToTarget", **target, flatten=True)
        for domain in ("Page", "Network", "Runtime", "Log"):
            self.call(f"{domain}.enable")
        self.call("Page.setLifecycleEventsEnabled", enabled=True)
        self.resize(1280)

    def resize(self, width):
        size = {"width": width, "height": HEIGHT, "deviceScaleFactor": 1, "mobile": False}
        self.call("Emulation.setDeviceMetricsOverride", **size)

    def close(self):
        os.close(self.commands)  # the browser ends with its pipe
        try:
            self.process.wait(PATIENCE_S)
        finally:
            self.process.kill()
            os.close(self.replies)

    def receive(self):
        while b"\0" not in self.unread:
            assert select.select([self.replies], [], [], PATIENCE_S)[0], "the browser hangs"
            chunk = os.read(self.replies, 1 << 20)
            assert chunk, "the browser ended"
            self.unread += chunk
        text, self.unread = self.unread.split(b"\0", 1)
        message = json.loads(text)
        if "method" in message:
            self.events.append(message)
        return message

    def call(self, method, **parameters):
        self.last_id += 1
        request = {"id": self.last_id, "method": method, "params": parameters, **self.session}
        os.write(self.commands, json.dumps(request).encode() + b"\0")
        while (reply := self.receive()).get("id") != self.last_id:
            pass
        assert "error" not in reply, reply
        return reply["result"]

    def seen(self, method):
        return [event["params"] for event in self.events if event["method"] == method]

    def open(self, path, fragment=""):
        for url in ("about:blank", Path(path).as_uri() + fragment):
            self.events.clear()
            # An earlier page's events may still be on their way.
            loaded = {"name": "load", "loaderId": self.call("Page.navigate", url=url)["loaderId"]}
            while not any(e.items() >= loaded.items() for e in self.seen("Page.lifecycleEvent")):
                self.receive()
        self.settle()

    def evaluate(self, code):
        result = self.call(
            "Runtime.evaluate", expression=code, returnByValue=True, awaitPromise=True
        )
        assert "exceptionDetails" not in result, result
        return result["result"].get("value")

    def mouse(self, *steps):
        kinds = {"move": "mouseMoved", "down": "mousePressed", "up": "mouseReleased"}
        is_down = False
        for kind, x, y in steps:
            is_down |= kind == "down"
            button = {"button": "left", "clickCount": 1} if is_down else {}
            self.call("Input.dispatchMouseEvent", type=kinds[kind], x=x, y=y, **button)
        self.settle()

    def press(self, *keys):
        for key in keys:
            typed = {"windowsVirtualKeyCode": KEYS[key][0]} if key in KEYS else {"text": key}
            self.call("Input.dispatchKeyEvent", type="keyDown", key=key, **typed)
            self.call("Input.dispatchKeyEvent", type="keyUp", key=key)
        self.settle()

    def requests(self):
        urls = [event["request"]["url"] for event in self.seen("Network.requestWillBeSent")]
        return [url for url in urls if not url.startswith("data:")]

    def complaints(self):
        """Exceptions, dialogs, and what the console shows, such as a blocked request."""
        kinds = ("Runtime.exceptionThrown", "Page.javascriptDialogOpening", "Log.entryAdded")
        return [event for kind in kinds for event in self.seen(kind)]

    def screenshot(self, path):
        Path(path).write_bytes(base64.b64decode(self.call("Page.captureScreenshot")["data"]))


class Firefox(Browser):
    """Driven by Marionette, whose port a shell inside the namespace joins to our pipes."""

    RELAY = """"$@" </dev/null >/dev/null & browser=$!
        until exec 3<>/dev/tcp/127.0.0.1/2828; do kill -0 $browser || exit; sleep 0.1; done
        cat <&3 & cat >&3; kill $browser; wait"""

    def __init__(self, folder):
        # Without this style, a window cannot be as narrow as a phone.
        (folder / "chrome").mkdir(parents=True, exist_ok=True)
        (folder / "chrome/userChrome.css").write_text(
            ":root { min-width: 0 !important } #navigator-toolbox { display: none }"
        )
        (folder / "user.js").write_text(
            'user_pref("toolkit.legacyUserProfileCustomizations.stylesheets", true);'
        )
        command = [tool("firefox-esr"), "--headless", "--marionette", "--profile", folder]
        self.process = subprocess.Popen(
            without_network("bash", "-c", self.RELAY, "-", *command),
            env=os.environ | {"HOME": str(folder)},
            stdin=subprocess.PIPE,
            stdout=subprocess.PIPE,
            stderr=subprocess.DEVNULL,
            bufsize=0,
        )
        self.receive()
        self.call("NewSession")
        self.resize(1280)

    def close(self):
        self.process.communicate(timeout=PATIENCE_S)

    def read(self, size):
        data = b""
        while len(data) < size:
            assert select.select([self.process.stdout], [], [], PATIENCE_S)[0], "the browser hangs"
            chunk = self.process.stdout.read(size - len(data))
            assert chunk, "the browser ended"
            data += chunk
        return data

    def receive(self):
        size = b"".join(iter(lambda: self.read(1), b":"))
        return json.loads(self.read(int(size)))

    def call(self, command, **parameters):
        request = json.dumps([0, 1, f"WebDriver:{command}", parameters])
        self.process.stdin.write(f"{len(request)}:{request}".encode())
        _, _, error, result = self.receive()
        assert not error, error
        return result.get("value")

    def resize(self, width):
        self.call("SetWindowRect", width=width, height=HEIGHT)

    def open(self, path, fragment=""):
        for url in ("about:blank", Path(path).as_uri() + fragment):
            self.call("Navigate", url=url)
        self.evaluate("void addEventListener('error', e => errors.push(e.message), errors = [])")
        self.settle()

    def evaluate(self, code):
        """Only a script of the page itself sees the page's constants."""
        script = """const script = document.createElement("script");
            script.textContent = arguments[0];
            window.answer = Promise.reject(new Error("the code did not run"));
            document.head.append(script);
            return window.answer;"""
        text = "answer.catch(() => 0); document.currentScript.remove();"
        text += f"answer = (async () => {code})()"
        return self.call("ExecuteScript", script=script, args=[text])

    def act(self, kind, actions):
        self.call("PerformActions", actions=[{"type": kind, "id": kind, "actions": actions}])
        self.settle()

    def mouse(self, *steps):
        actions = [
            {"type": f"pointer{kind.title()}", "x": int(x), "y": int(y), "button": 0}
            for kind, x, y in steps
        ]
        self.act("pointer", actions)

    def press(self, *keys):
        values = [KEYS[key][1] if key in KEYS else key for key in keys]
        self.act("key", [{"type": t, "value": v} for v in values for t in ("keyDown", "keyUp")])

    def requests(self):
        resources = "performance.getEntriesByType('resource').map(entry => entry.name)"
        urls = self.evaluate(f"[location.href, ...{resources}]")
        return [url for url in urls if not url.startswith("data:")]

    def complaints(self):
        return self.evaluate("errors")

    def screenshot(self, path):
        Path(path).write_bytes(base64.b64decode(self.call("TakeScreenshot", full=False)))
