// Keeps one build of the site for use offline.
//
// Old and new files cannot mix. A file enters the cache only if it has this build's hash. Files under `assets/`
// have their hash in their name, and the few others come from the network whenever there is one.

declare const BUILD: { id: string; files: Record<string, string> };

interface WorkerEvent extends Event {
  request: Request;
  waitUntil(work: Promise<unknown>): void;
  respondWith(response: Promise<Response>): void;
}

const worker = self as unknown as {
  registration: { scope: string };
  clients: { claim(): Promise<void> };
  addEventListener(type: string, listener: (event: WorkerEvent) => void): void;
};
const { scope } = worker.registration;
/** Several copies of the site may share an origin. */
const OURS = `kerf ${scope} `;
const CACHE = OURS + BUILD.id;

async function keep(cacheMode: RequestCache): Promise<void> {
  const cache = await caches.open(CACHE);
  const keepOne = async ([name, integrity]: [string, string]): Promise<void> => {
    if (await cache.match(scope + name)) return;
    const get = (url: string): Promise<Response> => fetch(url, { integrity, cache: cacheMode, mode: "same-origin" });
    // The first page was most likely asked for by its folder's name.
    const response = await (name === "index.html" ? get(scope).catch(() => get(scope + name)) : get(scope + name));
    // A copy, since a page may not be answered with a response that was redirected.
    if (response.ok) await cache.put(scope + name, new Response(response.body, response));
  };
  await Promise.allSettled(Object.entries(BUILD.files).map(keepOne));
}

async function answer(request: Request, name: string): Promise<Response> {
  const kept = await caches.match(scope + name, { cacheName: CACHE, ignoreVary: true });
  if (!kept) return fetch(request);
  return name.startsWith("assets/") ? kept : fetch(request).catch(() => kept);
}

// At first it keeps only what the browser has already downloaded. The page asks for the rest after its first verdict.
worker.addEventListener("install", (event) => event.waitUntil(keep("only-if-cached")));
worker.addEventListener("message", (event) => event.waitUntil(keep("default")));

// A new worker takes over once no page of the old build is open.
worker.addEventListener("activate", (event) => {
  const isOld = (name: string): boolean => name.startsWith(OURS) && name !== CACHE;
  const cleared = caches.keys().then((names) => Promise.all(names.filter(isOld).map((name) => caches.delete(name))));
  event.waitUntil(cleared.then(() => worker.clients.claim()));
});

worker.addEventListener("fetch", (event) => {
  const { request } = event;
  const name = request.url.slice(scope.length).replace(/[?#].*/, "") || "index.html";
  const isOurs = request.method === "GET" && request.url.startsWith(scope) && Object.hasOwn(BUILD.files, name);
  if (isOurs) event.respondWith(answer(request, name));
});
