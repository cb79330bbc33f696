// Switching passes off, putting them in another order, and the options that relax Kerf's promise.

import type { ListItem } from "kerf-opt";
import type { JSX } from "preact";
import { useLayoutEffect, useRef } from "preact/hooks";
import { describePass } from "../state/catalog.ts";
import type { Session } from "../state/session.ts";
import { Checkbox, IconButton, Message, Select } from "../ui/controls.tsx";

const OPTIONS = [
  ["fastMath", "Fast math", "Float arithmetic may be reassociated, and signed zeros, NaN and infinity ignored."],
  ["fixedLaunch", "Fixed launch", "The header's uniform values, lengths and dispatch hold for every call."],
  ["checked", "Checked", "Out-of-range reads give zero, and out-of-range writes do nothing."],
] as const;

interface ItemsProps {
  session: Session;
  items: ListItem[];
  /** Puts new text in place of these items. */
  replace(list: string): void;
}

function Items({ session, items, replace }: ItemsProps): JSX.Element {
  const off = session.recipe.value.off ?? [];
  const texts = items.map(({ text }) => text);
  const list = useRef<HTMLOListElement>(null);
  const refocus = useRef<string | undefined>(undefined);
  // The keyboard follows the pass that moved.
  useLayoutEffect(() => {
    if (refocus.current) list.current?.querySelector<HTMLElement>(refocus.current)?.focus();
    refocus.current = undefined;
  }, [texts.join()]);
  const move = (from: number, to: number): void => {
    refocus.current = `:scope > :nth-child(${to + 1}) > .pass button:nth-of-type(${to < from ? 1 : 2})`;
    replace(
      texts
        .toSpliced(from, 1)
        .toSpliced(to, 0, texts[from] ?? "")
        .join(","),
    );
  };
  const toggle = (name: string, on: boolean): void =>
    session.changeRecipe({ off: on ? off.filter((other) => other !== name) : [...off, name] });
  return (
    <ol ref={list}>
      {items.map(({ name, text, members }, index) => (
        <li key={index}>
          <div class="pass">
            {members.length ? (
              <code class="group">{name}</code>
            ) : (
              <Checkbox checked={!off.includes(name)} onChange={(on) => toggle(name, on)}>
                <code>{text}</code>
              </Checkbox>
            )}
            <span class="muted description">
              <Message text={describePass(name) ?? ""} />
            </span>
            <IconButton icon="up" label={`Move ${name} up`} disabled={!index} onClick={() => move(index, index - 1)} />
            <IconButton
              icon="down"
              label={`Move ${name} down`}
              disabled={index === items.length - 1}
              onClick={() => move(index, index + 1)}
            />
          </div>
          {members.length > 0 && (
            <Items
              session={session}
              items={members}
              replace={(inner) => replace(texts.with(index, `${name}(${inner})`).join(","))}
            />
          )}
        </li>
      ))}
    </ol>
  );
}

export function Arrange({ session }: { session: Session }): JSX.Element {
  const recipe = session.recipe.value;
  const inspection = session.inspection.value;
  const entryPoints = inspection?.summary.entryPoints ?? [];
  return (
    <div class="arrange">
      <div class="options">
        {OPTIONS.map(([key, label, meaning]) => (
          <span key={key} title={meaning}>
            <Checkbox checked={recipe[key] ?? false} onChange={(on) => session.changeRecipe({ [key]: on })}>
              {label}
            </Checkbox>
          </span>
        ))}
        {(entryPoints.length > 1 || recipe.kernel) && (
          <Select
            label="Entry point to optimize"
            value={recipe.kernel ?? ""}
            options={[["", "Every entry point"], ...entryPoints.map((name) => [name, name] as const)]}
            onChange={(kernel) => session.changeRecipe({ kernel: kernel || undefined })}
          />
        )}
      </div>
      {session.problem.value?.kind !== "usage" && (
        <Items
          session={session}
          items={inspection?.outline ?? []}
          replace={(passes) => session.changeRecipe({ passes })}
        />
      )}
    </div>
  );
}
