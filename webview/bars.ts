import { element, plainButton, withVariables } from './elements';

export interface Bar {
  readonly label: string;
  readonly text: string;
  /** Without a value, only the text is shown. */
  readonly value: number | undefined;
  readonly look: 'sound' | 'flawed' | 'bound' | 'reference' | 'limit';
  readonly onOpen?: () => void;
}

/**
 * Bars that start at 0. They are elements instead of a canvas, so that long names wrap and the keyboard can
 * reach them.
 */
export function barList(bars: readonly Bar[]): HTMLElement {
  const longest = Math.max(...bars.map(({ value = 0 }) => value));
  const rows = bars.map(({ label, text, value, look, onOpen }) => {
    const content = [
      element('span', {}, label),
      element('span', {}, text),
      value !== undefined && withVariables(element('span', { class: 'length' }), { share: value / longest }),
    ];
    const attributes = { class: `bar ${look}` };
    return onOpen
      ? plainButton({ ...attributes, id: `bar-${encodeURIComponent(label)}` }, onOpen, content)
      : element('div', attributes, content);
  });
  return element('div', { class: 'bars' }, rows);
}
