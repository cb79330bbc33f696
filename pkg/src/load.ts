/** The bytes of one of the package's own files, from disk in Node and from the server elsewhere. */
export async function load(url: URL): Promise<BufferSource> {
  // Asking for the module at run time keeps bundlers from trying to resolve it.
  const files = url.protocol === "file:" && globalThis.process?.getBuiltinModule?.("node:fs/promises");
  if (files) return files.readFile(url);
  const response = await fetch(url);
  if (!response.ok) throw new Error(`cannot load ${url}: ${response.status} ${response.statusText}`);
  return response.arrayBuffer();
}
