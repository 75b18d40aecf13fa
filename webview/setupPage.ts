import { setupHeadline, type SetupItem } from '../extension/core/result/setup';
import { button } from './controls';
import { html, prose, type Content } from './elements';
import { send } from './messaging';

const TONES = { found: 'good', optional: 'warning', missing: 'error' };

export function setupPage(items: readonly SetupItem[]): Content {
  const isReady = items.every(({ status }) => status !== 'missing');
  const rows = items.map(
    ({ name, status, detail, remedy }) =>
      html`<li class="notice ${TONES[status]}">
        <div><strong>${name}</strong> ${status === 'optional' ? 'missing, but optional' : status}</div>
        <div class="muted">${prose(detail)}</div>
        ${remedy !== undefined && html`<div>${prose(remedy)}</div>`}
      </li>`,
  );
  return html`<header><h1>Setup</h1></header>
    <p class="headline ${isReady ? 'good' : 'doubtful'}">${setupHeadline(items)}</p>
    <div class="actions">${button('Check again', () => send({ kind: 'checkSetup' }))}</div>
    <ul class="notices">
      ${rows}
    </ul>`;
}
