import type { ComponentChildren, JSX } from "preact";

/** A column of the results. It scrolls, so the keyboard must be able to reach it. */
export function Card({
  title,
  kind,
  children,
}: {
  title: string;
  kind: string;
  children: ComponentChildren;
}): JSX.Element {
  return (
    // biome-ignore lint/a11y/noNoninteractiveTabindex: it scrolls
    <section class={`result-card ${kind}`} aria-label={title} tabIndex={0}>
      <h3>{title}</h3>
      {children}
    </section>
  );
}
