import { type Signal, useSignal } from "@preact/signals";
import type { ComponentChildren, JSX } from "preact";
import { useId, useLayoutEffect, useRef } from "preact/hooks";
import { copy } from "./files.ts";
import { Icon, type IconName } from "./icons.tsx";

interface IconButtonProps {
  icon: IconName;
  label: string;
  onClick(): void;
  disabled?: boolean;
}

export function IconButton({ icon, label, onClick, disabled }: IconButtonProps): JSX.Element {
  return (
    <button type="button" class="quiet square" aria-label={label} title={label} onClick={onClick} disabled={disabled}>
      <Icon name={icon} />
    </button>
  );
}

export function CopyButton({ label, text }: { label: string; text: string | undefined }): JSX.Element {
  const icon = useSignal<IconName>("copy");
  const onClick = async (): Promise<void> => {
    icon.value = (await copy(text ?? "")) ? "check" : "alert";
    setTimeout(() => {
      icon.value = "copy";
    }, 1500);
  };
  return <IconButton icon={icon.value} label={label} onClick={onClick} disabled={text === undefined} />;
}

interface ChoiceProps<T> {
  label: string;
  value: T | undefined;
  options: readonly (readonly [value: T, text: string, title?: string])[];
  onChange(value: NoInfer<T>): void;
}

/** One of a few, all in view. */
export function Segments<T extends string>({ label, value, options, onChange }: ChoiceProps<T>): JSX.Element {
  const name = useId();
  return (
    <div class="segments" role="radiogroup" aria-label={label}>
      {options.map(([option, text, title]) => (
        <label key={option} title={title}>
          <input type="radio" name={name} checked={option === value} onChange={() => onChange(option)} />
          {text}
        </label>
      ))}
    </div>
  );
}

export function Select<T extends string>({ label, value, options, onChange }: ChoiceProps<T>): JSX.Element {
  return (
    <select
      aria-label={label}
      title={label}
      value={value}
      onChange={(event) => onChange(event.currentTarget.value as T)}
    >
      {options.map(([option, text]) => (
        <option key={option} value={option}>
          {text}
        </option>
      ))}
    </select>
  );
}

interface CheckboxProps {
  checked: boolean;
  onChange(checked: boolean): void;
  children: ComponentChildren;
}

export function Checkbox({ checked, onChange, children }: CheckboxProps): JSX.Element {
  return (
    <label class="checkbox">
      <input type="checkbox" checked={checked} onChange={(event) => onChange(event.currentTarget.checked)} />
      {children}
    </label>
  );
}

/** A setter to hand to a control. */
export function set<T>(target: Signal<T>): (value: T) => void {
  return (value) => {
    target.value = value;
  };
}

interface DialogProps {
  title: string;
  onClose(): void;
  children: ComponentChildren;
}

export function Dialog({ title, onClose, children }: DialogProps): JSX.Element {
  const dialog = useRef<HTMLDialogElement>(null);
  useLayoutEffect(() => dialog.current?.showModal(), []);
  return (
    <dialog ref={dialog} aria-label={title} onClose={onClose} closedby="any">
      <div class="bar dialog-bar">
        <h2>{title}</h2>
        <IconButton icon="close" label="Close" onClick={() => dialog.current?.close()} />
      </div>
      <div class="dialog-body">{children}</div>
    </dialog>
  );
}

/** A message from the library, with what it puts in `backticks` set as code. */
export function Message({ text }: { text: string }): JSX.Element {
  return <>{text.split(/`([^`]*)`/).map((part, index) => (index % 2 ? <code key={index}>{part}</code> : part))}</>;
}

export function Empty({ children }: { children: ComponentChildren }): JSX.Element {
  return <p class="empty">{children}</p>;
}
