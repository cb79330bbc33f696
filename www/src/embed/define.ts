// `<kerf-playground>`. This file is small: the editor and the optimizer load when an element scrolls into view.

const DEFAULT_HEIGHT = "420";

/** Inline source without the blank lines and the indentation that the HTML around it brings. */
function dedent(text: string): string {
  const lines = text
    .replace(/^\s*\n/, "")
    .trimEnd()
    .split("\n");
  const indent = lines.reduce((least, line) => (line.trim() ? Math.min(least, line.search(/\S/)) : least), Infinity);
  return `${lines.map((line) => line.slice(indent)).join("\n")}\n`;
}

export class KerfPlayground extends HTMLElement {
  static readonly observedAttributes = ["theme", "height"];

  readonly #frame = document.createElement("div");
  readonly #observer = new IntersectionObserver((entries) => {
    if (entries.some((entry) => entry.isIntersecting)) void this.#load();
  });
  #loaded = false;
  /** Stops the work of an element that has loaded. */
  #stop: (() => void) | undefined;

  constructor() {
    super();
    const layout = new CSSStyleSheet();
    // The inner reset also blocks what the page's own rules give the element, which `:host` cannot.
    layout.replaceSync(
      ":host { display: block } :host([hidden]) { display: none } :where(.kerf) { all: initial; display: block }",
    );
    this.attachShadow({ mode: "open" }).adoptedStyleSheets = [layout];
    this.#frame.className = "kerf embed";
    this.shadowRoot?.append(this.#frame);
  }

  connectedCallback(): void {
    this.attributeChangedCallback();
    if (!this.#loaded) this.#observer.observe(this);
  }

  disconnectedCallback(): void {
    this.#observer.disconnect();
    this.#stop?.();
  }

  attributeChangedCallback(): void {
    const height = this.getAttribute("height") ?? DEFAULT_HEIGHT;
    this.#frame.style.height = /^[\d.]+$/.test(height) ? `${height}px` : height;
    this.#frame.dataset.theme = this.getAttribute("theme") ?? "auto";
  }

  /** The source written inside the element. Throws if the HTML parser has eaten some of it. */
  inlineSource(): string {
    const holder = this.querySelector("pre code") ?? this.querySelector("script, textarea, pre") ?? this;
    // Markdown renderers highlight code with spans, whose text is whole.
    const stray = holder.querySelector(":not(span)");
    if (stray) {
      const cure = 'put it in `<script type="text/wgsl">`, or write `<` as `&lt;`';
      throw new Error(`HTML took \`<${stray.localName}>\` in this source for a tag: ${cure}`);
    }
    return dedent(holder.textContent ?? "");
  }

  async #load(): Promise<void> {
    this.#loaded = true;
    this.#observer.disconnect();
    try {
      const { mount } = await import("./embed.tsx");
      this.#stop = mount(this, this.#frame);
    } catch {
      this.#frame.textContent = "Kerf's playground did not load. Reload the page to try again.";
    }
  }
}

if (!customElements.get("kerf-playground")) customElements.define("kerf-playground", KerfPlayground);
