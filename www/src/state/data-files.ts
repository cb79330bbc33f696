// Reads a data file that the user has chosen. The engine decodes every format that it knows, PNG included.

import type { DataFile } from "kerf-opt";

/** WebGPU's default limit on a uniform binding. */
const MAX_PARAMETER_BYTES = 65_536;

export async function readDataFile(file: File): Promise<DataFile> {
  const needsBrowser = file.type.startsWith("image/") && !/\.png$/i.test(file.name);
  return needsBrowser ? decodeOpaqueImage(file) : { name: file.name, bytes: new Uint8Array(await file.arrayBuffer()) };
}

/** A canvas stores colours multiplied by alpha, so it gives back only opaque pixels unchanged. */
async function decodeOpaqueImage(file: File): Promise<ImageData> {
  const bitmap = await createImageBitmap(file, { colorSpaceConversion: "none", premultiplyAlpha: "none" });
  const canvas = new OffscreenCanvas(bitmap.width, bitmap.height).getContext("2d") as OffscreenCanvasRenderingContext2D;
  canvas.drawImage(bitmap, 0, 0);
  const image = canvas.getImageData(0, 0, bitmap.width, bitmap.height);
  if (image.data.some((sample, index) => index % 4 === 3 && sample < 255)) {
    throw new Error("it has translucent pixels, whose colours only a PNG file keeps: save it as PNG");
  }
  return image;
}

export function isParameterFile(file: DataFile): boolean {
  return "bytes" in file && file.bytes.length <= MAX_PARAMETER_BYTES;
}
