// Just enough of a worker's WebGPU for the engine to go through a check in Node. It computes nothing.

const TIMESTAMP_BYTES = 16;
const BATCH_MS = 12;

/** An object whose other methods do nothing, and return such an object. */
function createStub(members = {}) {
  return new Proxy(members, {
    get: (target, key) => (key in target || key === "then" ? target[key] : () => createStub()),
  });
}

/** While `isNoisy`, times vary and the first word of a result does, as on a real device. Otherwise results are zeros. */
export const stubSettings = { isNoisy: false };
let readCount = 0;

function createBuffer({ size }) {
  const isTimestamps = size === TIMESTAMP_BYTES;
  const getMappedRange = () => {
    const noise = stubSettings.isNoisy ? ++readCount % 3 : 0;
    if (isTimestamps) return new BigUint64Array([1n, BigInt((BATCH_MS - 2 * noise) * 1e6)]).buffer;
    return new Uint32Array(size / 4).fill(noise, 0, 1).buffer;
  };
  return createStub({
    mapAsync: () => new Promise((resolve) => setTimeout(resolve, isTimestamps ? BATCH_MS : 0)),
    getMappedRange,
  });
}

export function installStubGpu() {
  const info = { vendor: "stub", architecture: "stub", device: "", description: "" };
  const shared = { features: new Set(["timestamp-query"]), limits: new Proxy({}, { get: () => 2 ** 30 }) };
  const device = createStub({
    ...shared,
    adapterInfo: info,
    lost: new Promise(() => {}),
    queue: createStub({ onSubmittedWorkDone: async () => {} }),
    popErrorScope: async () => null,
    createBuffer,
  });
  const adapter = createStub({ ...shared, info, requestDevice: async () => device });
  navigator.gpu = createStub({ requestAdapter: async () => adapter });
  globalThis.WorkerGlobalScope = globalThis.DedicatedWorkerGlobalScope = class {};
}
