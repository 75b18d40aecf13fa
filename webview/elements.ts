import { html as litHtml, nothing, render, type TemplateResult } from 'lit-html';
import { repeat } from 'lit-html/directives/repeat.js';
import type { Row } from '../extension/core/result/details';

export type Content = Node | TemplateResult | string | false | undefined | readonly Content[];

const isList = (content: unknown): content is readonly Content[] => Array.isArray(content);

const withoutFalse = (value: unknown): unknown =>
  isList(value) ? value.map(withoutFalse) : value === false ? nothing : value;

/** A lit-html template in which `false` shows nothing, so that `condition && content` can stand in it. */
export function html(strings: TemplateStringsArray, ...values: unknown[]): TemplateResult {
  return litHtml(strings, ...values.map(withoutFalse));
}

/** Changes only what differs from the holder's last content, which keeps the focus and the scrolling. */
export function update(holder: HTMLElement | DocumentFragment, content: Content): void {
  render(withoutFalse(content), holder);
}

/** A list whose elements stay with their keys when others come and go. */
export function keyed<Item>(
  items: readonly Item[],
  keyOf: (item: Item) => string,
  show: (item: Item) => Content,
): Content {
  return html`${repeat(items, keyOf, (item) => withoutFalse(show(item)))}`;
}

export function isEmpty(content: Content): boolean {
  return isList(content) ? content.every(isEmpty) : content === false || content === undefined;
}

function flatten(content: Content): (Node | string)[] {
  if (content === false || content === undefined) return [];
  if (typeof content === 'string' || content instanceof Node) return [content];
  if (isList(content)) return content.flatMap(flatten);
  const fragment = document.createDocumentFragment();
  update(fragment, content);
  return [fragment];
}

/** Strings become text nodes, so nothing from a user's file is ever read as markup. */
export function element(
  tag: string,
  attributes: Record<string, string> = {},
  ...content: Content[]
): HTMLElement {
  const created = document.createElement(tag);
  for (const [name, value] of Object.entries(attributes)) created.setAttribute(name, value);
  created.append(...flatten(content));
  return created;
}

export function setContent(holder: HTMLElement, content: Content): void {
  holder.replaceChildren(...flatten(content));
}

export function addContent(holder: HTMLElement, ...content: Content[]): void {
  holder.append(...flatten(content));
}

/** A button with no look of its own, for a cell or a bar. */
export function plainButton(
  attributes: Record<string, string>,
  onClick: () => void,
  ...content: Content[]
): HTMLElement {
  const created = element('button', { ...attributes, class: `plain ${attributes.class ?? ''}` }, content);
  created.addEventListener('click', onClick);
  return created;
}

/**
 * Sets CSS variables through the DOM, because the page's content security policy forbids style attributes.
 */
export function withVariables(target: HTMLElement, variables: Record<string, string | number>): HTMLElement {
  for (const [name, value] of Object.entries(variables)) target.style.setProperty(`--${name}`, String(value));
  return target;
}

export function focusById(id: string): void {
  const focus = (): void => document.getElementById(id)?.focus({ preventScroll: true });
  focus();
  // The toolkit's controls can take the focus only once they have rendered.
  if (document.activeElement?.id !== id) requestAnimationFrame(focus);
}

/** Applies a change. If that replaces the focused element, the new element with its id gets the focus. */
export function keepingFocus(change: () => void): void {
  const focused = document.hasFocus() ? document.activeElement : null;
  change();
  if (focused?.id && !focused.isConnected) focusById(focused.id);
}

export function themeValue(name: string): string {
  return getComputedStyle(document.documentElement).getPropertyValue(`--vscode-${name}`).trim();
}

/** A canvas keeps its colours when the theme changes, and has to be drawn again. */
export function onThemeChange(listener: () => void): void {
  new MutationObserver(listener).observe(document.body, { attributeFilter: ['data-vscode-theme-id'] });
}

/** A figure with its unit or its exponent, and a flag's dashes with its first letter. */
const UNBROKEN =
  /(\d (?:[nµm]?s|[kKMGT]?i?B(?:\/s)?|[kMGTP]?FLOP(?:\/s)?|MHz|W|°C)(?![\w/])|\de-\d|(?<!\S)--?[a-zA-Z])/;

/** Keeps line breaks out of the matches of `UNBROKEN`. A no-break space would also end up in copied text. */
export function unbroken(text: string): Content {
  return text
    .split(UNBROKEN)
    .map((part, i) => (i % 2 === 1 ? html`<span class="unbroken">${part}</span>` : part));
}

/** A message, with what it has between backticks set as code. */
export function prose(text: string): Content {
  return text.split('`').map((part, i) => (i % 2 === 1 ? html`<code>${part}</code>` : unbroken(part)));
}

export function section(title: string, ...content: Content[]): Content {
  return (
    !isEmpty(content) &&
    html`<section aria-label=${title}>
      <h2>${title}</h2>
      ${content}
    </section>`
  );
}

export function termList(
  rows: readonly (readonly [label: string, value: Content])[],
  look = 'facts',
): Content {
  const terms = rows.map(([label, value]) => [html`<dt>${label}</dt>`, html`<dd>${value}</dd>`]);
  return rows.length > 0 && html`<dl class=${look}>${terms}</dl>`;
}

export function factList(rows: readonly Row[], show: (value: string) => Content = unbroken): Content {
  return termList(rows.map(([label, value]) => [label, show(value)]));
}

export function table(header: readonly string[], rows: readonly (readonly Content[])[]): Content {
  const headings = header.map((label) => html`<th scope="col">${label}</th>`);
  const row = (cells: readonly Content[]): Content =>
    html`<tr>
      ${cells.map((cell) => html`<td>${cell}</td>`)}
    </tr>`;
  return html`<table>
    <thead>
      <tr>
        ${headings}
      </tr>
    </thead>
    <tbody>
      ${rows.map(row)}
    </tbody>
  </table>`;
}
