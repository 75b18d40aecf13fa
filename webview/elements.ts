import type { Row } from '../extension/core/result/details';

export type Content = Node | string | false | undefined | readonly Content[];

function flatten(content: Content): (Node | string)[] {
  if (content === false || content === undefined) return [];
  return typeof content === 'string' || content instanceof Node ? [content] : content.flatMap(flatten);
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
    .map((part, i) => (i % 2 === 1 ? element('span', { class: 'unbroken' }, part) : part));
}

/** A message, with what it has between backticks set as code. */
export function prose(text: string): Content {
  return text.split('`').map((part, i) => (i % 2 === 1 ? element('code', {}, part) : unbroken(part)));
}

export function section(title: string, ...content: Content[]): Content {
  return (
    flatten(content).length > 0 &&
    element('section', { 'aria-label': title }, element('h2', {}, title), content)
  );
}

export function termList(rows: readonly (readonly [label: string, value: Content])[]): Content {
  return (
    rows.length > 0 &&
    element(
      'dl',
      { class: 'facts' },
      rows.map(([label, value]) => [element('dt', {}, label), element('dd', {}, value)]),
    )
  );
}

export function factList(rows: readonly Row[], show: (value: string) => Content = unbroken): Content {
  return termList(rows.map(([label, value]) => [label, show(value)]));
}

export function table(header: readonly string[], rows: readonly (readonly Content[])[]): HTMLElement {
  return element(
    'table',
    {},
    element(
      'thead',
      {},
      element(
        'tr',
        {},
        header.map((label) => element('th', { scope: 'col' }, label)),
      ),
    ),
    element(
      'tbody',
      {},
      rows.map((cells) =>
        element(
          'tr',
          {},
          cells.map((cell) => element('td', {}, cell)),
        ),
      ),
    ),
  );
}
