/** The measures of a block in the graph, in pixels, and how much of it is shown. */
export const BLOCK = { font: 12, character: 7.25, line: 17, title: 24, padding: 10, mostLines: 24, mostCharacters: 64 };
