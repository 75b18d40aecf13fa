import { setupHeadline, type SetupItem } from '../extension/core/result/setup';
import { button } from './controls';
import { element, prose, type Content } from './elements';
import { send } from './messaging';

const TONES = { found: 'good', optional: 'warning', missing: 'error' };

export function setupPage(items: readonly SetupItem[]): Content {
  const isReady = items.every(({ status }) => status !== 'missing');
  const rows = items.map(({ name, status, detail, remedy }) =>
    element(
      'li',
      { class: `notice ${TONES[status]}` },
      element(
        'div',
        {},
        element('strong', {}, name),
        ` ${status === 'optional' ? 'missing, but optional' : status}`,
      ),
      element('div', { class: 'muted' }, prose(detail)),
      remedy !== undefined && element('div', {}, prose(remedy)),
    ),
  );
  return [
    element('header', {}, element('h1', {}, 'Setup')),
    element('p', { class: `headline ${isReady ? 'good' : 'doubtful'}` }, setupHeadline(items)),
    element('div', { class: 'actions' }, button('Check again', send.bind(undefined, { kind: 'checkSetup' }))),
    element('ul', { class: 'notices' }, rows),
  ];
}
