// The only module that imports the toolkit, which is archived upstream.
import {
  provideVSCodeDesignSystem,
  vsCodeButton,
  vsCodeCheckbox,
  vsCodeDropdown,
  vsCodeLink,
  vsCodeOption,
  vsCodeProgressRing,
  vsCodeTextField,
} from '@vscode/webview-ui-toolkit';
import { live } from 'lit-html/directives/live.js';
import { element, html, type Content } from './elements';

provideVSCodeDesignSystem().register(
  vsCodeButton(),
  vsCodeCheckbox(),
  vsCodeDropdown(),
  vsCodeLink(),
  vsCodeOption(),
  vsCodeProgressRing(),
  vsCodeTextField(),
);

/** Controls have ids, by which the focus is put back after the page is redrawn. */
export const idOf = (label: string): string => label.toLowerCase().replace(/\W+/g, '-');

export function button(
  label: string,
  onClick: () => void,
  appearance: 'primary' | 'secondary' = 'secondary',
  id = `button-${idOf(label)}`,
): Content {
  return html`<vscode-button id=${id} appearance=${appearance} @click=${() => onClick()}
    >${label}</vscode-button
  >`;
}

/** A row of buttons, one of which is pressed. */
export function switcher<Value extends string>(
  label: string,
  values: readonly Value[],
  chosen: Value,
  onChange: (value: Value) => void,
): HTMLElement {
  const buttons = values.map(
    (value) =>
      html`<vscode-button
        id="button-${idOf(value)}"
        appearance=${value === chosen ? 'primary' : 'secondary'}
        aria-pressed=${String(value === chosen)}
        @click=${() => onChange(value)}
        >${value}</vscode-button
      >`,
  );
  return element('span', { class: 'switcher', role: 'group', 'aria-label': label }, buttons);
}

export function checkbox(
  label: string,
  isChecked: boolean,
  onChange: (isChecked: boolean) => void,
): HTMLElement {
  const attributes = { id: `checkbox-${idOf(label)}`, ...(isChecked && { checked: '' }) };
  const created = element('vscode-checkbox', attributes, label) as HTMLElement & { checked: boolean };
  let current = isChecked;
  created.addEventListener('change', () => {
    if (created.checked !== current) onChange((current = created.checked));
  });
  return created;
}

export function hasOpenDropdown(holder: HTMLElement): boolean {
  return holder.querySelector('vscode-dropdown[open]') !== null;
}

/** Calls `listener` when a click, Enter or Space has closed a dropdown inside `holder`. */
export function onDropdownClosed(holder: HTMLElement, listener: () => void): void {
  const check = ({ target }: Event): void => {
    // The attribute follows the property only in the next frame.
    const control = (target as Element).closest<HTMLElement & { open: boolean }>('vscode-dropdown');
    if (control && !control.open) listener();
  };
  holder.addEventListener('click', check);
  holder.addEventListener('keydown', (event) => {
    if (event.key === 'Enter' || event.key === ' ') check(event);
  });
}

export function link(label: string, title: string, onClick: () => void): Content {
  const follow = (event: Event): void => {
    event.preventDefault();
    onClick();
  };
  return html`<vscode-link href="#" title=${title} @click=${follow}>${label}</vscode-link>`;
}

export function dropdown<Value extends string>(
  label: string,
  values: readonly Value[],
  chosen: Value,
  onChange: (value: Value) => void,
  id = `dropdown-${idOf(label)}`,
): HTMLElement {
  const options = values.map((value) =>
    element('vscode-option', { value, ...(value === chosen && { selected: '' }) }, value),
  );
  const created = element('vscode-dropdown', { id, 'aria-label': label }, options) as HTMLElement & {
    value: string;
  };
  let current = chosen;
  created.addEventListener('change', () => {
    if (created.value !== current) onChange((current = created.value as Value));
  });
  return element('span', { class: 'labelled' }, element('label', { for: id }, label), created);
}

/** `step` is 0 while typing, 1 for Enter and -1 for Shift+Enter. */
export function searchField(
  label: string,
  onSearch: (text: string, step: number) => void,
): HTMLElement & { value: string } {
  const attributes = {
    id: `field-${idOf(label)}`,
    placeholder: label,
    'aria-label': label,
    maxlength: '5000',
  };
  const created = element('vscode-text-field', attributes) as HTMLElement & { value: string };
  created.addEventListener('input', () => onSearch(created.value, 0));
  created.addEventListener('keydown', ({ key, shiftKey }) => {
    if (key === 'Enter') onSearch(created.value, shiftKey ? -1 : 1);
  });
  return created;
}

export function textField(
  id: string,
  label: string,
  value: string,
  onInput: (text: string) => void,
  onEnter: () => void,
): Content {
  return html`<vscode-text-field
    id="field-${id}"
    size=${Math.min(Math.max(value.length, 6), 24)}
    maxlength="500"
    .value=${live(value)}
    @input=${({ currentTarget }: Event) => onInput((currentTarget as HTMLInputElement).value)}
    @keydown=${({ key }: KeyboardEvent) => key === 'Enter' && onEnter()}
    >${label}</vscode-text-field
  >`;
}

export function spinner(): Content {
  return html`<vscode-progress-ring aria-hidden="true"></vscode-progress-ring>`;
}
