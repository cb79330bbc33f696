// The gallery. Its sources are the files under `examples/`, and the first is what a new visitor sees.

import type { Experiment } from "kerf-opt";

export interface Example {
  title: string;
  /** What to look at. */
  about: string;
  experiment: Experiment;
}

const SOURCES = import.meta.glob<string>("../../../examples/{gallery,kernels,systems}/*.{wgsl,kir}", {
  query: "?raw",
  import: "default",
  eager: true,
});

type Settings = Omit<Experiment, "recipe"> & { passes?: string };

function example(path: string, title: string, about: string, { passes, ...settings }: Settings = {}): Example {
  const source = SOURCES[`../../../examples/${path}`];
  const recipe = { passes: passes ?? /^\/\/ passes: (.*)/m.exec(source ?? "")?.[1] ?? "O2" };
  return { title, about, experiment: { name: path.split("/").at(-1), source, recipe, ...settings } };
}

export const GROUPS: { title: string; examples: Example[] }[] = [
  {
    title: "Pictures and simulations",
    examples: [
      example(
        "gallery/metaballs.wgsl",
        "Metaballs",
        "Every pixel hashes the same blobs again. Kerf takes the uniform's values behind a guard, and works the hashes out once and for all.",
        { passes: "O2,specialize,unroll(budget=2000),O2" },
      ),
      example(
        "gallery/ripples.wgsl",
        "Rain on a pond",
        "Three kernels make one time step. Check them, then press Play above the heatmap.",
      ),
      example(
        "gallery/julia.wgsl",
        "Julia set",
        "A struct passed by pointer becomes plain values. The result is a storage texture.",
        { view: "diff" },
      ),
      example(
        "gallery/edges.wgsl",
        "Edge detection",
        "The local array of weights disappears once the loop is unrolled. Load a picture of your own into `photo`.",
        { passes: "O3" },
      ),
      example(
        "gallery/collatz.wgsl",
        "Collatz steps",
        "Two variables become phis, and the header's `expect` checks the first eight results.",
        { view: "graph" },
      ),
      example(
        "kernels/mandelbrot.wgsl",
        "Mandelbrot set",
        "A loop with two ways out. Follow its blocks and its back edge from pass to pass.",
        { view: "graph" },
      ),
    ],
  },
  {
    title: "Kernels as people first write them",
    examples: [
      example(
        "kernels/matmul.wgsl",
        "Matrix product",
        "Neighbouring invocations load the same rows. Press Tune to make each do the work of several.",
      ),
      example(
        "kernels/matmul_tiled.wgsl",
        "Tiled matrix product",
        "Delete either `workgroupBarrier()` and check again: the interpreter names the race.",
      ),
      example(
        "kernels/conv2d.wgsl",
        "Convolution",
        "Index arithmetic leaves the inner loops. The remarks say which lines moved.",
        { view: "remarks" },
      ),
      example(
        "kernels/blur.wgsl",
        "Gaussian blur",
        "The weights depend only on the uniform. Compare `O2` with `specialize,O3` by pinning one of them.",
        { view: "diff" },
      ),
      example(
        "kernels/softmax.wgsl",
        "Softmax",
        "Three loops over one row. Their bounds move into a `let`, which spares them Chrome's loop guard.",
      ),
      example(
        "kernels/gemv_q4.wgsl",
        "4-bit matrix times vector",
        "At `O3` the loop over a word's eight weights unrolls, and its shifts become constants.",
        { passes: "O3" },
      ),
      example(
        "kernels/broadcast_add.wgsl",
        "Broadcast add",
        "Generic tensor indexing, full of divisions by values that the uniform already knows. Try Tune.",
      ),
      example(
        "kernels/histogram.wgsl",
        "Histogram",
        "A million atomic additions to 64 counters. Tune tries counting in workgroup memory first.",
      ),
      example(
        "kernels/reduce_sum.wgsl",
        "Tree reduction",
        "No load moves across a barrier. Look at the loop in the graph, with dominators on.",
        { view: "graph" },
      ),
      example(
        "kernels/nbody.wgsl",
        "N-body step",
        "Every body reads every other. The buffer's table shows each member of the struct.",
      ),
      example(
        "kernels/life.wgsl",
        "Game of Life",
        "The wrap-around costs two remainders for each neighbour. Check it to see the count of operations by line.",
      ),
      example(
        "kernels/transpose.wgsl",
        "Transpose",
        "There is almost nothing to remove, and the timing should say so.",
      ),
    ],
  },
  {
    title: "Five published optimizers, in IR text",
    examples: [
      example(
        "systems/thorin.kir",
        "Thorin: optimistic passes",
        "Two facts that each hold only if the other does. `combine` guesses both, and the remarks show each guess.",
        { view: "remarks" },
      ),
      example(
        "systems/cubecl.kir",
        "CubeCL: from memory to values",
        "Step through the passes: the local array becomes values, the bounds check goes, and `x + 4` is computed once on each path.",
        { view: "diff" },
      ),
      example(
        "systems/jlm.kir",
        "jlm: hoisting out of regions",
        "The start of the row leaves the loop, and the sum that was kept in the buffer is stored once.",
        { view: "diff" },
      ),
      example(
        "systems/mimir.kir",
        "MimIR: lowering for",
        "A counted loop with two accumulators becomes a head, a body and an exit.",
        { view: "graph" },
      ),
      example(
        "systems/ocelot.kir",
        "Ocelot: GPU analyses",
        "Affine indices show that the first barrier orders nothing, while the second is needed.",
        { view: "diff" },
      ),
    ],
  },
];

export const EXAMPLES: Example[] = GROUPS.flatMap((group) => group.examples);
