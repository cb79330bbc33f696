export function download(name: string, contents: BlobPart, type = "application/octet-stream"): void {
  const href = URL.createObjectURL(new Blob([contents], { type }));
  Object.assign(document.createElement("a"), { href, download: name }).click();
  setTimeout(() => URL.revokeObjectURL(href), 60_000);
}

export function chooseFile(use: (file: File) => void): void {
  const input = Object.assign(document.createElement("input"), { type: "file" });
  input.onchange = () => input.files?.[0] && use(input.files[0]);
  input.click();
}

/** Handlers that make an element take dropped files. */
export function dropTarget(use: (file: File) => void): Record<"onDragOver" | "onDrop", (event: DragEvent) => void> {
  return {
    onDragOver(event) {
      if (event.dataTransfer?.types.includes("Files")) event.preventDefault();
    },
    onDrop(event) {
      const file = event.dataTransfer?.files[0];
      if (!file) return;
      event.preventDefault();
      event.stopPropagation();
      use(file);
    },
  };
}

export function stem(name: string): string {
  return name.replace(/\.\w+$/, "");
}

/** Whether it worked: browsers deny the clipboard to some pages. */
export async function copy(text: string): Promise<boolean> {
  try {
    await navigator.clipboard.writeText(text);
    return true;
  } catch {
    return false;
  }
}
