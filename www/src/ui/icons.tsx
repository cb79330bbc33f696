import type { JSX } from "preact";

const PATHS = {
  play: "M5 3.2v9.6L13 8z",
  pause: "M5.5 3.5v9M10.5 3.5v9",
  tune: "M9 1.5 3.5 9H7.5L7 14.5 12.5 7H8.5z",
  link: "M6.5 9.5l3-3M7.3 4.3l1-1a3.1 3.1 0 0 1 4.4 4.4l-1 1M8.7 11.7l-1 1a3.1 3.1 0 0 1-4.4-4.4l1-1",
  code: "M5 4.5 1.5 8 5 11.5M11 4.5 14.5 8 11 11.5",
  grid: "M2.5 2.5h4v4h-4zM9.5 2.5h4v4h-4zM2.5 9.5h4v4h-4zM9.5 9.5h4v4h-4z",
  upload: "M8 10.5v-8M5 5.5l3-3 3 3M2.5 10.5v3h11v-3",
  download: "M8 2.5v8M5 7.5l3 3 3-3M2.5 10.5v3h11v-3",
  copy: "M5.5 5.5h8v8h-8zM10.5 3.5v-1h-8v8h1",
  check: "M3 8.5 6.5 12 13 4.5",
  close: "M4 4l8 8M12 4l-8 8",
  up: "M4 10l4-4 4 4",
  down: "M4 6l4 4 4-4",
  plus: "M8 3.5v9M3.5 8h9",
  minus: "M3.5 8h9",
  fit: "M2.5 6V2.5H6M10 2.5h3.5V6M13.5 10v3.5H10M6 13.5H2.5V10",
  theme: "M8 2a6 6 0 1 0 6 6A4.6 4.6 0 0 1 8 2z",
  sliders: "M2 5h5M11 5h3M2 11h2M8 11h6M9 3v4M6 9v4",
  alert: "M8 5.5v3.5M8 11.5v.1M8 1.8 14.8 13.8H1.2z",
  info: "M8 7.5v4M8 4.8v.1M8 1.5a6.5 6.5 0 1 0 0 13 6.5 6.5 0 0 0 0-13z",
  outside: "M9 2.5h4.5V7M13.5 2.5 7.5 8.5M12 10v3.5H2.5V4H6",
  spinner: "M8 2a6 6 0 1 1-6 6",
  trash: "M2.5 4.5h11M6 4.5v-2h4v2M4 4.5l.5 9h7l.5-9",
};

export type IconName = keyof typeof PATHS;

export function Icon({ name }: { name: IconName }): JSX.Element {
  return (
    <svg class={`icon icon-${name}`} viewBox="0 0 16 16" aria-hidden="true">
      <path d={PATHS[name]} />
    </svg>
  );
}

/** A block with a saw cut through it. */
export function Logo(): JSX.Element {
  return (
    <svg class="logo" viewBox="0 0 24 24" aria-hidden="true">
      <path d="M5 2h9.5L7 22H5a3 3 0 0 1-3-3V5a3 3 0 0 1 3-3z" fill="currentColor" />
      <path d="M17.5 2H19a3 3 0 0 1 3 3v14a3 3 0 0 1-3 3h-9z" fill="var(--accent)" />
    </svg>
  );
}
