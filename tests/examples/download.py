"""The examples' downloads, from a hub that the test serves on the loopback address."""

import http.server
import subprocess
import threading

from programs import main
from tiny_models import ExampleTest, change_json


class Hub(http.server.BaseHTTPRequestHandler):
    """Sends a request for weights on to a second host name, as the real one does."""

    def do_GET(self):
        test = self.server.test
        test.requests.append((self.path, self.headers["Authorization"]))
        name = self.path.removeprefix("/owner/tiny/resolve/main/").removeprefix("/storage/")
        if test.status or name.startswith("/") or not (test.model / name).exists():
            return self.send_error(test.status or 404)
        stored = self.path.startswith("/storage/")
        if name.endswith(".safetensors") and not stored:
            self.send_response(302)
            self.send_header("Location", f"http://localhost:{self.server.server_port}/storage/{name}")
            return self.end_headers()
        body = (test.model / name).read_bytes() + b" " * (2_000_000 if name == "tokenizer.json" else 0)
        self.send_response(200)
        if not (stored and test.fault == "no length"):
            self.send_header("Content-Length", str(len(body)))
        self.end_headers()
        self.wfile.write(body[: len(body) // 2] if stored and test.fault else body)
        if stored and test.fault == "stall":
            test.stalled.set()
            self.rfile.read(1)

    def log_message(self, *_):
        pass


class Download(ExampleTest):
    name = "generate"

    def setUp(self):
        super().setUp()
        self.requests, self.status, self.fault, self.stalled = [], None, None, threading.Event()
        server = http.server.ThreadingHTTPServer(("127.0.0.1", 0), Hub)
        server.test = self
        threading.Thread(target=server.serve_forever, args=[0.01], daemon=True).start()
        self.addCleanup(server.server_close)
        self.addCleanup(server.shutdown)
        self.environment |= {"HF_ENDPOINT": f"http://127.0.0.1:{server.server_port}", "no_proxy": "*",
                             "XDG_CACHE_HOME": str(self.folder)}
        self.kept = self.folder / "gizgpu-models/owner/tiny"
        self.words = ["hello", "--ids", "--tokens", "4"]

    def from_hub(self, model="owner/tiny", **options):
        return self.run_program(self.program, "--model", model, *self.words, **options)

    def expect_success(self):
        self.fault = self.status = None
        result = self.from_hub()
        self.assertEqual(result.stdout, self.example(*self.words).stdout)
        self.assertEqual(list(self.kept.glob("*.partial")), [])
        return result

    def without_progress(self, result):
        result.stderr = "".join(line for line in result.stderr.splitlines(True) if not line.startswith("downloading"))
        return result

    def test_a_model_is_downloaded_once_with_progress(self):
        self.assertIn("downloading tokenizer.json: 100% of 2 MB", self.expect_success().stderr)
        self.requests.clear()
        self.expect_success()
        self.assertEqual(self.requests, [])

    def test_a_broken_connection_leaves_no_weights(self):
        for self.fault in ["cut", "no length"]:
            self.assert_one_line(self.without_progress(self.from_hub(status=1)), "safetensors", "download failed", "Run again")
            self.assertEqual(list(self.kept.glob("*.safetensors")), [])
        self.expect_success()

    def test_a_killed_program_leaves_no_weights(self):
        self.fault = "stall"
        with subprocess.Popen([self.program, "--model", "owner/tiny", *self.words], env=self.environment,
                              stderr=subprocess.DEVNULL) as program:
            reached = self.stalled.wait(60)
            program.kill()
        self.assertTrue(reached)
        self.assertEqual(list(self.kept.glob("*.safetensors")), [])
        self.expect_success()

    def test_the_hubs_refusals_are_explained_and_not_remembered(self):
        for self.status, part in [(404, "Check --model"), (401, "HF_TOKEN"), (503, "HTTP 503")]:
            self.assert_one_line(self.from_hub(status=1), part)
        self.expect_success()

    def test_the_token_goes_to_the_hub_alone(self):
        self.from_hub(HF_TOKEN="made-up")
        self.assertEqual({(path.split("/")[1], token) for path, token in self.requests},
                         {("owner", "Bearer made-up"), ("storage", None)})

    def test_no_name_leads_out_of_the_cache(self):
        for model in ["../tiny", "./missing", "owner/tiny/more", "model/config.json"]:
            self.assert_one_line(self.from_hub(model, status=1), "is not a folder")
        self.assertEqual(self.requests, [])
        change_json(self.model / "model.safetensors.index.json", "weight_map", "lm_head.weight", to="../other")
        self.assert_one_line(self.without_progress(self.from_hub(status=1)), '"../other"')


if __name__ == "__main__":
    main()
