// A model's files: from the browser's cache, or else from the hub.

const cacheName = "gizgpu-models";

/** @typedef {(progress: {loaded: number, total: number} | {warning: string}) => void} Listener */

/**
 * Null if there is no such file. The cache remembers that too, so a second visit needs no network.
 * @param {string} url
 * @param {Listener} tell
 */
export async function cachedFile(url, tell) {
  const cache = await caches.open(cacheName);
  let response = await cache.match(url);
  if (!response) {
    response = await download(url, tell);
    await cache
      .put(url, response.clone())
      .catch((error) => tell({ warning: `The browser did not keep the model: ${error.message}` }));
  }
  return response.ok ? new Uint8Array(await response.arrayBuffer()) : null;
}

/** For a model that did not load, since one of its files may be damaged. */
export function forgetFiles() {
  return caches.delete(cacheName);
}

/**
 * Whole, or not at all.
 * @param {string} url
 * @param {Listener} tell
 */
async function download(url, tell) {
  const response = await fetch(url, { cache: "no-store" });
  if (response.status === 404) return new Response(null, { status: 404 });
  if (!response.ok || !response.body) throw new Error(`the hub answers with status ${response.status}`);
  const total = Number(response.headers.get("Content-Length"));
  let loaded = 0;
  const counter = new TransformStream({
    transform(piece, next) {
      loaded += piece.length;
      tell({ loaded, total });
      next.enqueue(piece);
    },
  });
  return new Response(await new Response(response.body.pipeThrough(counter)).blob());
}
