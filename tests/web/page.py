"""The page of examples/web, as a visitor uses it, with a tiny model on the test's own hub."""

import gzip
import re
import shutil
import sys

from chromium import NATIVE, BrowserTest
from programs import BUILD, SOURCE, main

sys.path.append(str(SOURCE / "tests/examples"))
from tiny_models import write_bert

PAGE = BUILD / "bin/page"
MARKUP = '<img src=x onerror="document.title=1"> a <b>dog</b>'
LINES = ["The cat sat on a mat!", "", "dog", "東京, привет", MARKUP, "cats " * 20, "a dog sat", "the cat"]
SETTLED = """async () => {
  const element = (id) => document.getElementById(id);
  do await new Promise((resolve) => setTimeout(resolve, 50)); while (!element("progress").hidden);
  const rows = element("results").hidden ? [] : [...element("matches").rows];
  const texts = Object.fromEntries(["device", "status", "problem"].map((id) => [id, element(id).textContent]));
  return {...texts, rows: rows.map((row) => [...row.cells].map((cell) => cell.textContent)),
          elements: document.querySelectorAll("td *").length, statuses: window.statuses ?? []};
}"""
WATCH_STATUS = """() => {
  window.statuses = [];
  new MutationObserver((changes) => statuses.push(...changes.flatMap((change) => [...change.addedNodes]).map((node) => node.data)))
    .observe(document.getElementById("status"), {childList: true});
}"""


class PageTest(BrowserTest):
    def publish(self, model):
        """Gives the folder of the model's files."""
        shutil.copytree(PAGE, self.folder / "page")
        index = self.folder / "page/index.html"
        index.write_text(re.sub('data-hub=".*" data-model=".*"', f'data-hub="/hub" data-model="{model}"', index.read_text()))
        return self.folder / "hub" / model / "resolve/main"

    def search(self, browser, file, query, drops=False):
        browser.call(SETTLED)
        browser.call(WATCH_STATUS)
        if drops:
            for kind in ["dragEnter", "dragOver", "drop"]:
                browser.send("Input.dispatchDragEvent", type=kind, x=20, y=20,
                             data={"items": [], "files": [str(file)], "dragOperationsMask": 1})
        else:
            chooser = browser.send("Runtime.evaluate", expression="document.getElementById('file')")["result"]
            browser.send("DOM.setFileInputFiles", files=[str(file)], objectId=chooser["objectId"])
        browser.call("() => document.getElementById('query').select()")
        browser.send("Input.insertText", text=query)
        browser.call("() => document.getElementById('rank').click()")
        return browser.call(SETTLED)

    def assert_ranked_as_natively(self, shown, model, file, query):
        printed = self.run_program(NATIVE / "example_embed", "--model", model, "--device", "cpu", "--query", query, file)
        want = [line.split("\t", 2) for line in printed.stdout.splitlines()]
        self.assertEqual((shown["problem"], [row[1:] for row in shown["rows"]]), ("", [row[1:] for row in want]))
        for ours, native in zip(shown["rows"], want):
            self.assertAlmostEqual(float(ours[0]), float(native[0]), delta=2e-4)


class Page(PageTest):
    def setUp(self):
        super().setUp()
        self.model = self.publish("tests/tiny")
        write_bert(self.model)
        self.file = self.folder / "lines.txt"
        self.file.write_bytes(("\ufeff" + "\r\n".join(LINES)).encode())

    def test_it_ranks_as_embed_does_and_keeps_the_model(self):
        browser = self.browse("page/")
        shown = self.search(browser, self.file, "DOG")
        self.assert_ranked_as_natively(shown, self.model, self.file, "DOG")
        self.assertIn(MARKUP, [row[2] for row in shown["rows"]])
        self.assertEqual(shown["elements"], 0)
        self.assertIn("swiftshader", shown["device"].lower())
        self.assertRegex(shown["status"], r"Embedded 8 lines \(2 cut short\) in [\d.]+ s\. Ranked in [\d.]+ s\.")
        self.assertRegex("\n".join(shown["statuses"]), r"Downloading model\.safetensors: [\d.]+ of [\d.]+ MB")

        browser.visit(f"{self.origin}/page/")
        self.requested.clear()
        shown = self.search(browser, self.file, "the cat", drops=True)
        self.assert_ranked_as_natively(shown, self.model, self.file, "the cat")
        self.assertEqual([path for path in self.requested if path.startswith("/hub")], [])

    def test_it_names_what_is_wrong_and_goes_on(self):
        browser, weights = self.browse("page/"), self.model / "model.safetensors"
        whole = weights.read_bytes()
        weights.write_bytes(whole[:-100])
        self.assertIn("model.safetensors", self.search(browser, self.file, "dog")["problem"])
        weights.write_bytes(whole)
        for name, contents, words in [("wide.txt", "dog".encode("utf-16"), "not UTF-8"), ("none.txt", b"", "is empty")]:
            (self.folder / name).write_bytes(contents)
            shown = self.search(browser, self.folder / name, "dog")
            self.assertRegex(shown["problem"], f"{name}.*{words}")
            self.assertEqual(shown["rows"], [])
        self.assert_ranked_as_natively(self.search(browser, self.file, "dog"), self.model, self.file, "dog")

    def test_it_says_why_there_is_no_device(self):
        self.assertIn("The browser gives no adapter", self.browse("page/", has_adapter=False).call(SETTLED)["problem"])

    def test_its_download_is_small(self):
        size = sum(len(gzip.compress(file.read_bytes())) for file in PAGE.iterdir())
        print(f"the page has {size} bytes with gzip")
        self.assertLess(size, 1_500_000)


if __name__ == "__main__":
    main()
