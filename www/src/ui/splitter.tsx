import type { Signal } from "@preact/signals";
import type { JSX, TargetedPointerEvent } from "preact";

const [LEAST, MOST, KEY_STEP] = [15, 85, 3];

interface Props {
  label: string;
  orientation: "vertical" | "horizontal";
  /** How far across its parent it stands, in percent. */
  position: Signal<number>;
}

/** The line between two panes, which a pointer or the arrow keys move. */
export function Splitter({ label, orientation, position }: Props): JSX.Element {
  const moveTo = (percent: number): void => {
    position.value = Math.round(Math.min(MOST, Math.max(LEAST, percent)) * 10) / 10;
  };
  const drag = ({ currentTarget, pointerId, clientX, clientY }: TargetedPointerEvent<HTMLElement>): void => {
    const box = currentTarget.parentElement?.getBoundingClientRect();
    if (!box || !currentTarget.hasPointerCapture(pointerId)) return;
    moveTo(100 * (orientation === "vertical" ? (clientX - box.x) / box.width : (clientY - box.y) / box.height));
  };
  const nudge = (event: KeyboardEvent): void => {
    const direction = { ArrowLeft: -1, ArrowUp: -1, ArrowRight: 1, ArrowDown: 1 }[event.key];
    if (!direction) return;
    event.preventDefault();
    moveTo(position.value + direction * KEY_STEP);
  };
  return (
    <hr
      class={`splitter ${orientation}`}
      tabIndex={0}
      aria-label={label}
      aria-orientation={orientation}
      aria-valuemin={LEAST}
      aria-valuemax={MOST}
      aria-valuenow={position.value}
      onPointerDown={(event) => event.currentTarget.setPointerCapture(event.pointerId)}
      onPointerMove={drag}
      onKeyDown={nudge}
    />
  );
}
