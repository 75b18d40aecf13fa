// A button that opens a menu. The toolkit has none. Whether it is open is kept in the elements alone, so an
// update of the page leaves it open.
import { idOf } from './controls';
import { html, keyed, type Content } from './elements';

export interface MenuItem {
  readonly label: string;
  readonly onChoose: () => void;
  /** An item that shows a state is one of several choices, or a switch. */
  readonly state?: { readonly role: 'menuitemradio' | 'menuitemcheckbox'; readonly isOn: boolean };
}

export interface MenuGroup {
  readonly name: string;
  readonly items: readonly MenuItem[];
}

function partsOf({ currentTarget }: Event): { opener: HTMLElement; list: HTMLElement; items: HTMLElement[] } {
  const root = (currentTarget as Element).closest('.menu') as HTMLElement;
  const [opener, list] = Array.from(root.children) as [HTMLElement, HTMLElement];
  return { opener, list, items: Array.from(list.querySelectorAll('button')) };
}

function setOpen(event: Event, isOpen: boolean): void {
  const { opener, list, items } = partsOf(event);
  list.hidden = !isOpen;
  opener.ariaExpanded = String(isOpen);
  (isOpen ? items[0] : opener)?.focus();
}

function onKey(event: KeyboardEvent): void {
  const { list, items } = partsOf(event);
  const at = items.findIndex((item) => item === event.target);
  const steps: Partial<Record<string, number>> = { ArrowDown: at + 1, ArrowUp: at - 1, Home: 0, End: -1 };
  const next = steps[event.key];
  if (list.hidden ? event.key !== 'ArrowDown' : event.key !== 'Escape' && next === undefined) return;
  event.preventDefault();
  event.stopPropagation();
  if (list.hidden || next === undefined) setOpen(event, next !== undefined);
  else items.at(next % items.length)?.focus();
}

function onFocusOut(event: FocusEvent): void {
  const { opener, list } = partsOf(event);
  if ((event.currentTarget as Element).contains(event.relatedTarget as Node | null)) return;
  list.hidden = true;
  opener.ariaExpanded = 'false';
}

function itemOf({ label, onChoose, state }: MenuItem): Content {
  const choose = (event: Event): void => {
    setOpen(event, false);
    onChoose();
  };
  return html`<button
    id="button-${idOf(label)}"
    role=${state?.role ?? 'menuitem'}
    aria-checked=${state !== undefined && String(state.isOn)}
    tabindex="-1"
    @click=${choose}
  >
    ${label}
  </button>`;
}

export function menu(label: string, groups: readonly MenuGroup[]): Content {
  const shown = keyed(
    groups.filter(({ items }) => items.length > 0),
    ({ name }) => name,
    ({ name, items }) =>
      html`<div role="group" aria-label=${name}>${keyed(items, (item) => item.label, itemOf)}</div>`,
  );
  const toggle = (event: Event): void => setOpen(event, partsOf(event).list.hidden === true);
  return html`<div class="menu" @keydown=${onKey} @focusout=${onFocusOut}>
    <button
      id="button-more"
      title=${label}
      aria-label=${label}
      aria-haspopup="menu"
      aria-expanded="false"
      @click=${toggle}
    >
      <svg viewBox="0 0 16 16" aria-hidden="true"><path d="M3 8h.01M8 8h.01M13 8h.01" /></svg>
    </button>
    <div role="menu" aria-label=${label} tabindex="-1" hidden>${shown}</div>
  </div>`;
}
