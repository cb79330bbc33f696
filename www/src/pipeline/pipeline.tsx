import { useSignal } from "@preact/signals";
import type { JSX } from "preact";
import { PassListEditor } from "../editor/passes.tsx";
import { describePass } from "../state/catalog.ts";
import type { Session } from "../state/session.ts";
import { Segments } from "../ui/controls.tsx";
import { Icon } from "../ui/icons.tsx";
import { Arrange } from "./arrange.tsx";
import { Timeline } from "./timeline.tsx";

const LEVELS = ["O0", "O1", "O2", "O3"];

export function Pipeline({ session }: { session: Session }): JSX.Element {
  const arranging = useSignal(false);
  const { passes, off = [], checked, fastMath, fixedLaunch, kernel } = session.recipe.value;
  const changes = off.length + [checked, fastMath, fixedLaunch, kernel].filter(Boolean).length;
  return (
    <div class="pipeline">
      <div class="bar">
        <h2>Passes</h2>
        <Segments
          label="Preset"
          value={off.length ? undefined : passes?.trim()}
          options={LEVELS.map((level) => [level, level, describePass(level)])}
          onChange={(level) => session.changeRecipe({ passes: level, off: [] })}
        />
        <PassListEditor session={session} />
        <button
          type="button"
          class="quiet"
          aria-expanded={arranging.value}
          onClick={() => {
            arranging.value = !arranging.value;
          }}
        >
          <Icon name="sliders" />
          Arrange
          {changes > 0 && <span class="badge">{changes}</span>}
        </button>
      </div>
      {arranging.value && <Arrange session={session} />}
      <Timeline session={session} />
    </div>
  );
}
