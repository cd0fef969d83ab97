// The form, and what it shows. All that comes from the visitor or the model is written as text.

const element = (/** @type {string} */ id) => /** @type {HTMLElement} */ (document.getElementById(id));
const input = (/** @type {string} */ id) => /** @type {HTMLInputElement} */ (element(id));
const { hub, model } = document.documentElement.dataset;
const worker = new Worker("worker.js", { type: "module" });

/** @param {{file: string, loaded: number, total: number}} progress */
function showDownload({ file, loaded, total }) {
  const megabytes = (/** @type {number} */ bytes) => (bytes / 1e6).toFixed(1);
  // A file that comes compressed outgrows its stated length.
  const isKnown = total >= loaded;
  element("status").textContent =
    `Downloading ${file}: ${megabytes(loaded)}${isKnown ? ` of ${megabytes(total)}` : ""} MB`;
  if (isKnown) element("progress").setAttribute("value", String(loaded / total));
}

/**
 * Has the worker take a step, and gives its answer with the seconds that it took.
 * @param {"open" | "load" | "read" | "rank"} step
 * @param {string | File | undefined} argument
 * @param {string} status
 */
function ask(step, argument, status) {
  element("status").textContent = status;
  element("progress").removeAttribute("value");
  const start = performance.now();
  return new Promise((resolve, reject) => {
    worker.onerror = () => reject(new Error("The page's program did not load."));
    worker.onmessage = ({ data }) => {
      if (data.answer) resolve({ ...data.answer, seconds: ((performance.now() - start) / 1000).toFixed(2) });
      else if (data.error) reject(new Error(data.error));
      else if (data.warning) element("problem").textContent = data.warning;
      else showDownload(data);
    };
    worker.postMessage({ step, argument });
  });
}

let lastWork = Promise.resolve();

/**
 * Runs it after all that came before, and shows its error.
 * @param {() => Promise<void>} work
 */
function inTurn(work) {
  lastWork = lastWork.then(async () => {
    element("problem").textContent = "";
    element("progress").hidden = false;
    try {
      await work();
    } catch (error) {
      element("status").textContent = "";
      element("problem").textContent = error instanceof Error ? error.message : String(error);
    }
    element("progress").hidden = true;
  });
}

/** @param {{score: number, line: number, text: string}} match */
function rowOf({ score, line, text }) {
  const row = document.createElement("tr");
  for (const cell of [score.toFixed(4), String(line), text]) row.insertCell().textContent = cell;
  return row;
}

let hasModel = false;
/** The file whose lines the worker holds, and how reading it went. */
let held = { file: /** @type {File?} */ (null), report: "" };

/**
 * @param {File} file
 * @param {string} query
 */
async function search(file, query) {
  element("results").hidden = true;
  if (!hasModel) await ask("load", model, `Loading ${model}`);
  hasModel = true;
  if (file !== held.file) {
    const { lines, shortened, seconds } = await ask("read", file, `Embedding ${file.name}`);
    const cut = shortened > 0 ? ` (${shortened} cut short)` : "";
    held = { file, report: `Embedded ${lines} lines${cut} in ${seconds} s.` };
  }
  const { matches, seconds } = await ask("rank", query, "Ranking");
  element("matches").replaceChildren(...matches.map(rowOf));
  element("results").hidden = false;
  element("status").textContent = `${held.report} Ranked in ${seconds} s.`;
}

element("search").addEventListener("submit", (event) => {
  event.preventDefault();
  const [file, query] = [input("file").files?.[0], input("query").value];
  if (file) inTurn(() => search(file, query));
});

addEventListener("dragover", (event) => event.preventDefault());
addEventListener("drop", (event) => {
  if (!event.dataTransfer?.files.length) return;
  event.preventDefault();
  const first = new DataTransfer();
  first.items.add(event.dataTransfer.files[0]);
  input("file").files = first.files;
  input("query").focus();
});

inTurn(async () => {
  element("device").textContent = (await ask("open", hub, "Opening the GPU")).device;
  element("status").textContent = "";
  input("rank").disabled = false;
});
