const KEY = "kerf.theme";

function apply(theme: string | null): void {
  if (theme) document.body.dataset.theme = theme;
}

/** The page follows the system until the user chooses. */
export function restoreTheme(): void {
  try {
    apply(localStorage.getItem(KEY));
  } catch {
    // Without storage there is no earlier choice.
  }
}

export function switchTheme(): void {
  const now = document.body.dataset.theme ?? (matchMedia("(prefers-color-scheme: dark)").matches ? "dark" : "light");
  const theme = now === "dark" ? "light" : "dark";
  apply(theme);
  try {
    localStorage.setItem(KEY, theme);
  } catch {
    // The choice still holds for this visit.
  }
}
