import './sweep.css';
import { button } from '../controls';
import { html, type Content } from '../elements';
import { send } from '../messaging';

/** The row above a point's result: the way back to its sweep, which point it is, and keeping its values. */
export function pointBar(place: string, onBack: () => void, canBeUsed: boolean): Content {
  const use = canBeUsed && place !== '' && button('Use these values', () => send({ kind: 'useValues' }));
  return html`<div class="actions back">
    ${button('Back', onBack)}<span class="place">${place}</span>${use}
  </div>`;
}
