// Runs the search apart from the page, which so stays responsive while a long file is tokenized.
import { cachedFile, forgetFiles } from "./hub.js";
import instantiate from "./search.js";

/** @type {import("./search.js").Program} */
let program;

/**
 * @param {import("./search.js").Step} step
 * @param {string} text
 */
async function call(step, text) {
  const address = program.stringToNewUTF8(text);
  const answer = JSON.parse(program.UTF8ToString(await program[step](address)));
  program._free(address);
  if (answer.error) throw new Error(answer.error);
  return answer;
}

/** @type {Record<string, (argument: any) => Promise<object>>} */
const steps = {
  /** @param {string} hub */
  async open(hub) {
    if (!("Suspending" in WebAssembly)) {
      throw new Error("This browser lacks WebAssembly's promise integration (JSPI). Use a newer one.");
    }
    program = await instantiate({
      async fetchFromHub(model, file, path) {
        try {
          const bytes = await cachedFile(`${hub}/${model}/resolve/main/${file}`, (news) =>
            postMessage({ file, ...news }),
          );
          if (bytes) program.FS.writeFile(path, bytes, { canOwn: true });
          return "";
        } catch (error) {
          return String(error);
        }
      },
    });
    program.FS.chdir("/tmp");
    return call("_open_device", "webgpu");
  },

  /** @param {string} model */
  load: (model) =>
    call("_load_model", model).catch(async (error) => {
      await forgetFiles();
      throw error;
    }),

  /** @param {File} file */
  async read(file) {
    program.FS.writeFile(file.name, new Uint8Array(await file.arrayBuffer()), { canOwn: true });
    return call("_read_text_file", file.name).finally(() => program.FS.unlink(file.name));
  },

  /** @param {string} query */
  rank: (query) => call("_rank_lines", query),
};

// The page asks for one step at a time.
addEventListener("message", ({ data: { step, argument } }) =>
  steps[step](argument).then(
    (answer) => postMessage({ answer }),
    (error) => postMessage({ error: error.message }),
  ),
);
