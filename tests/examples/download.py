"""The examples' downloads, from a hub that the test serves on the loopback address."""

import hashlib
import http.server
import json
import re
import shutil
import subprocess
import threading

from programs import EMULATOR, built, main
from tiny_models import ExampleTest, change_json, save_weights, write_json

OLD, NEW = "a" * 40, "b" * 40


class Hub(http.server.BaseHTTPRequestHandler):
    """Sends a request for weights on to a second host name, as the real one does."""

    def answer(self, status, body=b"", **headers):
        self.send_response(status)
        for name, value in ({"Content_Length": len(body)} | headers).items():
            if value is not None:
                self.send_header(name.replace("_", "-"), str(value))
        self.end_headers()
        if self.command == "GET":
            self.wfile.write(body)

    def do_GET(self):
        test = self.server.test
        test.requests.append((self.command, self.path, self.headers))
        if refusal := test.refusal(self.path):
            return self.answer(refusal, Retry_After=test.retry_after)
        if "/owner/renamed/" in self.path:
            return self.answer(307, Location=self.path.replace("renamed", "tiny"))
        route = re.fullmatch(r"/(api/models/owner/tiny/revision|owner/tiny/resolve|storage)/(\w+)/?(.*)", self.path)
        if not route:
            return self.answer(404, X_Error_Code="RepoNotFound")
        commit, name = test.main if route[2] == "main" else route[2], route[3]
        files = test.revisions[commit]
        test.main = test.next_main
        if not name:
            return self.answer(200, json.dumps({"sha": commit, "siblings": [{"rfilename": f} for f in files]}).encode())
        if name not in files:
            return self.answer(404, X_Error_Code="EntryNotFound", X_Repo_Commit=commit)
        body, tag = files[name], f'"{hashlib.sha1(files[name]).hexdigest()}"'
        if route[1] == "storage":
            return self.send_stored(body)
        if name.endswith(".safetensors"):
            return self.answer(302, X_Repo_Commit=commit, X_Linked_Etag=tag, X_Linked_Size=len(body),
                               Location=f"http://localhost:{self.server.server_port}/storage/{commit}/{name}")
        self.answer(200, body, X_Repo_Commit=commit, ETag=tag)

    do_HEAD = do_GET

    def send_stored(self, body):
        test = self.server.test
        fault = test.faults.pop(0) if test.faults else None
        start = int(re.search(r"\d+", self.headers["Range"])[0]) if self.headers["Range"] and test.resumes else 0
        rest = body[start:] + b"more" * (fault == "long")
        self.answer(206 if start else 200, rest[: len(rest) // 2] if fault in ("cut", "no length", "stall") else rest,
                    Content_Length=None if fault == "no length" else len(rest), Retry_After=0,
                    Content_Range=f"bytes {start}-{len(body) - 1}/{len(body)}" if start else None)
        if fault == "stall":
            test.stalled.set()
            self.rfile.read(1)

    def log_message(self, *_):
        pass


class Download(ExampleTest):
    name = "generate"

    def setUp(self):
        super().setUp()
        self.requests, self.faults, self.stalled, self.resumes = [], [], threading.Event(), True
        self.refusal, self.retry_after = lambda path: None, 0
        self.words = ["hello", "--ids"]
        write_json(self.model / "generation_config.json", {"max_new_tokens": 4})
        self.want = self.example(*self.words, "--tokens", 4).stdout
        self.revisions, self.main, self.next_main = {}, OLD, OLD
        self.publish(OLD)
        server = http.server.ThreadingHTTPServer(("127.0.0.1", 0), Hub)
        server.test = self
        threading.Thread(target=server.serve_forever, args=[0.01], daemon=True).start()
        self.addCleanup(server.server_close)
        self.addCleanup(server.shutdown)
        self.environment |= {"HF_ENDPOINT": f"http://127.0.0.1:{server.server_port}", "no_proxy": "*",
                             "XDG_CACHE_HOME": str(self.folder)}
        self.kept = self.folder / "hub_home/hub/models--owner--tiny"

    def publish(self, commit):
        self.revisions[commit] = {file.name: file.read_bytes() for file in self.model.iterdir()}
        self.revisions[commit]["tokenizer.json"] += b" " * 2_000_000

    def from_hub(self, model="owner/tiny", **options):
        result = self.run_program(self.program, "--model", model, *self.words, **options)
        result.log = result.stderr
        result.stderr = "".join(line for line in result.log.splitlines(True) if not line.startswith("downloading"))
        return result

    def expect_success(self, *model, **options):
        self.requests.clear()
        result = self.from_hub(*model, **options)
        self.assertEqual(result.stdout, self.want)
        self.assertEqual(list(self.kept.rglob("*.incomplete")), [])
        return result

    def ranges(self):
        return [headers["Range"] for _, path, headers in self.requests if "storage" in path and headers["Range"]]

    def test_a_model_is_downloaded_once_with_progress(self):
        self.assertIn("downloading tokenizer.json: 100% of 2 MB", self.expect_success().log)
        self.expect_success()
        self.assertEqual(self.requests, [])

    def test_the_cache_is_laid_out_as_huggingface_hubs(self):
        self.expect_success()
        self.assertEqual((self.kept / "refs/main").read_text(), OLD)
        for name, body in self.revisions[OLD].items():
            link = self.kept / "snapshots" / OLD / name
            self.assertEqual(str(link.readlink()), f"../../blobs/{hashlib.sha1(body).hexdigest()}")
            self.assertEqual(link.read_bytes(), body)
        self.assertTrue((self.kept / ".no_exist" / OLD / "model.safetensors").exists())
        for variables, cache in [({"HF_HUB_CACHE": "~/own", "HOME": self.folder}, "own"),
                                 ({"HF_HOME": ""}, "huggingface/hub")]:
            self.expect_success(**variables)
            self.assertTrue((self.folder / cache / self.kept.name / "refs/main").exists())

    def test_offline_only_the_cache_counts(self):
        self.assert_one_line(self.from_hub(status=1, HF_HUB_OFFLINE=1), "owner/tiny", "HF_HUB_OFFLINE")
        self.assertEqual(self.requests, [])
        shutil.copytree(self.model, self.kept / "snapshots" / OLD)
        (self.kept / "refs").mkdir()
        (self.kept / "refs/main").write_text(OLD)
        self.assertIn("count as absent", self.expect_success(HF_HUB_OFFLINE="True").stderr)
        self.assertEqual(self.requests, [])

    def test_all_files_are_of_one_revision(self):
        head = "lm_head.weight"
        save_weights(self.model / "model.safetensors", self.weights | {head: self.weights[head][::-1]})
        self.publish(NEW)
        self.next_main = NEW
        self.expect_success()
        (self.kept / "snapshots" / OLD / "ends.safetensors").resolve().unlink()
        self.expect_success()

        (self.kept / "refs/main").unlink()
        self.assertNotEqual(self.example(*self.words).stdout, self.want)
        self.want = self.example(*self.words).stdout
        self.expect_success()
        self.assertEqual({path for _, path, _ in self.requests if "storage" in path},
                         {f"/storage/{NEW}/model.safetensors"})

    def test_a_renamed_model_is_followed(self):
        self.expect_success("owner/renamed")

    def test_a_broken_download_is_resumed(self):
        self.faults = ["cut", "no length"]
        self.expect_success()
        size = len(self.revisions[OLD]["ends.safetensors"])
        self.assertEqual(self.ranges(), [f"bytes={size // 2}-", f"bytes={size // 2 + (size - size // 2) // 2}-"])

    def test_it_starts_over_where_the_server_cannot_resume(self):
        self.faults, self.resumes = ["cut"] * 99, False
        self.assert_one_line(self.from_hub(status=1), "safetensors", "download failed", "Run again")
        self.faults = ["long"] * 2
        self.assert_one_line(self.from_hub(status=1), "safetensors", "longer than")
        self.assertEqual(list(self.kept.rglob("*.safetensors")), [self.kept / ".no_exist" / OLD / "model.safetensors"])
        self.faults = ["cut"]
        self.expect_success()

    def test_a_killed_programs_download_is_resumed(self):
        self.faults = ["stall"]
        with subprocess.Popen([self.program, "--model", "owner/tiny", *self.words], env=self.environment,
                              stderr=subprocess.DEVNULL) as program:
            reached = self.stalled.wait(60)
            while reached and not any(file.stat().st_size for file in self.kept.glob("blobs/*.incomplete")):
                self.assertIsNone(program.poll())
            program.kill()
        self.assertTrue(reached)
        self.assertEqual(list(self.kept.glob("snapshots/*/*.safetensors")), [])
        self.expect_success()
        self.assertEqual(len(self.ranges()), 1)

    def test_two_programs_share_one_download(self):
        command = [*EMULATOR, built(self.program), "--model", "owner/tiny", *self.words]
        programs = [subprocess.Popen(command, env=self.environment, stdout=subprocess.PIPE, stderr=subprocess.PIPE,
                                     text=True) for _ in range(2)]
        printed, said = zip(*(program.communicate() for program in programs))
        self.assertEqual(printed, (self.want,) * 2, said)
        self.assertEqual(sum("storage" in path for _, path, _ in self.requests), 2)

    def test_passing_refusals_are_tried_again(self):
        left = {}
        self.refusal = lambda path: next(left.setdefault(path, iter([404, 429, 503])), None)
        self.expect_success()

    def test_a_retry_waits_as_long_as_the_hub_asks_within_reason(self):
        refusals = iter([429])
        self.refusal, self.retry_after = lambda path: next(refusals, None), 1
        self.assertIn("again in 1 s, after: HTTP 429", self.expect_success().log)
        self.refusal, self.retry_after = lambda path: 429, 3600
        self.assert_one_line(self.from_hub("owner/other", status=1), "HTTP 429", "later")

    def test_lasting_refusals_are_explained_and_not_remembered(self):
        for status, part in [(404, "Check --model"), (401, "HF_TOKEN"), (503, "HTTP 503")]:
            self.refusal = lambda path: status
            self.assert_one_line(self.from_hub(status=1), part)
        self.refusal = lambda path: 404 if "generation_config" in path else None
        self.assert_one_line(self.from_hub(status=1), "generation_config.json", "HTTP 404")
        self.refusal = lambda path: None
        self.expect_success()

    def test_the_login_goes_to_the_hub_alone(self):
        self.kept.parents[1].mkdir()
        (self.kept.parents[1] / "token").write_text("stored\r\n")
        for variables, sent in [({}, "Bearer stored"), ({"HF_TOKEN": "made-up"}, "Bearer made-up"),
                                ({"HF_HUB_DISABLE_IMPLICIT_TOKEN": 1}, None)]:
            self.expect_success(**variables)
            self.assertEqual({(path.split("/")[1], headers["Authorization"]) for _, path, headers in self.requests},
                             {("api", sent), ("owner", sent), ("storage", None)})
            shutil.rmtree(self.kept)

    def test_a_mistyped_folder_is_named_and_reaches_no_hub(self):
        for model in ["modle", "model/tiny", "../tiny", "./missing", "owner/tiny/more", "model/config.json"]:
            self.assert_one_line(self.from_hub(model, status=1), f"{model} is not a folder")
        self.assertEqual(self.requests, [])
        self.assert_one_line(self.from_hub("modles/tiny", status=1), "modles/tiny is neither a folder")

    def test_no_name_leads_out_of_the_cache(self):
        change_json(self.model / "model.safetensors.index.json", "weight_map", "lm_head.weight", to="../other")
        self.publish(OLD)
        self.assert_one_line(self.from_hub(status=1), '"../other"')


if __name__ == "__main__":
    main()
