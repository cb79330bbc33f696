// Boils a buffer of any size down to what a chart can show.

import type { Binding } from "kerf-opt";

const PLOT_POINTS = 600;
const PLOT_SERIES = 4;

/** One column of a buffer: the least and greatest of each stretch of rows, which are infinite if it has no number. */
export interface Series {
  name: string;
  lows: number[];
  highs: number[];
}

export function envelope(numbers: Float64Array, { rows, columns }: Binding): Series[] {
  const points = Math.min(rows, PLOT_POINTS);
  return columns.slice(0, PLOT_SERIES).map((name, column) => {
    const [lows, highs] = [Array<number>(points).fill(Infinity), Array<number>(points).fill(-Infinity)];
    for (let row = 0; row < rows; row++) {
      const value = numbers[row * columns.length + column] as number;
      const point = Math.floor((row * points) / rows);
      if (!Number.isFinite(value)) continue;
      lows[point] = Math.min(lows[point] as number, value);
      highs[point] = Math.max(highs[point] as number, value);
    }
    return { name, lows, highs };
  });
}

/** From dark to light in even steps of brightness, so that it also reads in grey. */
export const HEAT = [
  [12, 8, 38],
  [72, 18, 108],
  [160, 44, 96],
  [226, 88, 50],
  [250, 166, 30],
  [252, 246, 170],
] as const;

function heatPalette(): Uint32Array {
  const bytes = new Uint8ClampedArray(256 * 4).fill(255);
  for (let level = 0; level < 256; level++) {
    const at = (level / 256) * (HEAT.length - 1);
    const [low = HEAT[0], high = low] = HEAT.slice(Math.floor(at));
    bytes.set(
      low.map((channel, index) => channel + ((high[index] ?? 0) - channel) * (at % 1)),
      level * 4,
    );
  }
  return new Uint32Array(bytes.buffer);
}

/** The first number of each row as a colour. NaN and the infinities are left clear. */
export function heatmap(
  numbers: Float64Array,
  { rows, columns, width }: Binding,
): { image: ImageData; range: [number, number] } {
  let [least, greatest] = [Infinity, -Infinity];
  for (let row = 0; row < rows; row++) {
    const value = numbers[row * columns.length] as number;
    if (!Number.isFinite(value)) continue;
    least = Math.min(least, value);
    greatest = Math.max(greatest, value);
  }
  const image = new ImageData(width, Math.ceil(rows / width));
  const [pixels, palette] = [new Uint32Array(image.data.buffer), heatPalette()];
  const scale = 255 / (greatest - least || 1);
  for (let row = 0; row < rows; row++) {
    pixels[row] = palette[Math.round(((numbers[row * columns.length] as number) - least) * scale)] ?? 0;
  }
  return { image, range: [least, greatest] };
}
