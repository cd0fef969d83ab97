// What snapshot.cpp calls. Emscripten links this as a library, and worker.js brings the function.
addToLibrary({
  fetch_from_hub__deps: ["$UTF8ToString", "$stringToNewUTF8"],
  fetch_from_hub__async: true,
  /** @type {(...addresses: number[]) => Promise<number>} */
  fetch_from_hub: async (model, file, path) =>
    stringToNewUTF8(await Module.fetchFromHub(UTF8ToString(model), UTF8ToString(file), UTF8ToString(path))),
});
