"""Headless Chromium, driven through its DevTools pipe, and a server on loopback for what it loads."""

import base64
import json
import os
import select
import subprocess
import tempfile
import threading
import time
from contextlib import closing
from functools import partial
from http.server import SimpleHTTPRequestHandler, ThreadingHTTPServer

from programs import BUILD, ProgramTest

NATIVE = BUILD.parent / "bin"
FLAGS = ["--headless", "--no-sandbox", "--remote-debugging-pipe", "--disable-background-networking", "--no-proxy-server",
         "--host-resolver-rules=MAP * ~NOTFOUND, EXCLUDE 127.0.0.1", "--disable-gpu-watchdog", "--hide-scrollbars"]
# Without them a machine with no GPU gives no adapter.
WITH_SWIFTSHADER = ["--enable-unsafe-webgpu", "--use-webgpu-adapter=swiftshader",
                    # Dawn then clears workgroup memory in a loop. SwiftShader would compile a store for each word.
                    "--enable-dawn-features=disable_robustness",
                    "--disable-dawn-features=use_vulkan_zero_initialize_workgroup_memory_extension"]
PATIENCE_SECONDS = 1200

# Runs a program that has a main, and counts how often the page's own timer fires meanwhile.
RUN_PROGRAM = """(script, words) => new Promise((resolve) => {
  const result = {out: "", errors: "", ticks: 0};
  const fail = (error) => resolve({...result, thrown: `${error.message}\\n${error.stack}`});
  addEventListener("unhandledrejection", (event) => fail(event.reason));
  addEventListener("error", (event) => fail(event.error));
  window.Module = {arguments: words, postRun: () => resolve(result), preRun: () => setInterval(() => ++result.ticks, 1),
                   print: (line) => { result.out += line + "\\n"; }, printErr: (line) => { result.errors += line + "\\n"; }};
  document.head.append(Object.assign(document.createElement("script"), {src: script}));
})"""


class Chromium:
    def __init__(self, profile, flags):
        theirs_in, ours_out = os.pipe()
        ours_in, theirs_out = os.pipe()
        # It wants them as 3 and 4.
        self.process = subprocess.Popen(["sh", "-c", 'exec chromium "$@" 3<&0 4>&1 </dev/null >&2', "-", *FLAGS, *flags,
                                         f"--user-data-dir={profile}"], stdin=theirs_in, stdout=theirs_out,
                                        stderr=subprocess.DEVNULL)
        os.close(theirs_in)
        os.close(theirs_out)
        self.requests, self.answers = os.fdopen(ours_out, "wb"), os.fdopen(ours_in, "rb", buffering=0)
        self.unread, self.count, self.session = b"", 0, {}
        target = self.send("Target.createTarget", url="about:blank")
        self.session = self.send("Target.attachToTarget", flatten=True, **target)
        self.send("Page.enable")

    def close(self):
        self.process.terminate()
        self.process.wait()
        self.requests.close()
        self.answers.close()

    def receive(self, is_wanted):
        deadline = time.monotonic() + PATIENCE_SECONDS
        while True:
            while b"\0" not in self.unread:
                if not select.select([self.answers], [], [], max(deadline - time.monotonic(), 0))[0]:
                    raise TimeoutError("Chromium does not answer")
                if not (piece := self.answers.read(1 << 20)):
                    raise EOFError("Chromium has ended")
                self.unread += piece
            text, self.unread = self.unread.split(b"\0", 1)
            if is_wanted(message := json.loads(text)):
                return message

    def send(self, method, **parameters):
        self.count += 1
        self.requests.write(json.dumps({"id": self.count, "method": method, "params": parameters} | self.session).encode())
        self.requests.write(b"\0")
        self.requests.flush()
        answer = self.receive(lambda message: message.get("id") == self.count)
        if "error" in answer:
            raise RuntimeError(f"{method}: {answer['error']}")
        return answer["result"]

    def visit(self, url):
        self.send("Page.navigate", url=url)
        self.receive(lambda message: message.get("method") == "Page.loadEventFired")

    def call(self, function, *arguments):
        """Calls a JavaScript function in the page, and awaits its result."""
        answer = self.send("Runtime.evaluate", expression=f"({function})(...{json.dumps(arguments)})", awaitPromise=True,
                           returnByValue=True)
        if "exceptionDetails" in answer:
            raise AssertionError(answer["result"].get("description", answer))
        return answer["result"].get("value")

    def screenshot(self):
        return base64.b64decode(self.send("Page.captureScreenshot")["data"])


class BrowserTest(ProgramTest):
    """It serves the test's folder, in which `bin` is the build's."""

    def setUp(self):
        super().setUp()
        self.need_program("chromium")
        (self.folder / "bin").symlink_to(BUILD / "bin")
        (self.folder / "blank.html").write_text("<!doctype html><title>Test</title>")
        requested = self.requested = []

        class Handler(SimpleHTTPRequestHandler):
            def log_message(self, *_):
                requested.append(self.path)

        server = ThreadingHTTPServer(("127.0.0.1", 0), partial(Handler, directory=self.folder))
        threading.Thread(target=server.serve_forever).start()
        self.addCleanup(server.server_close)
        self.addCleanup(server.shutdown)
        self.origin = f"http://127.0.0.1:{server.server_port}"

    def browse(self, path="blank.html", has_adapter=True):
        browser = Chromium(tempfile.mkdtemp(dir=self.folder), WITH_SWIFTSHADER if has_adapter else ["--disable-gpu"])
        self.addCleanup(browser.close)
        browser.visit(f"{self.origin}/{path}")
        return browser

    def run_in_page(self, script, *words, **options):
        with closing(self.browse(**options)) as browser:
            return browser.call(RUN_PROGRAM, script, words)
