import { profileMethod, profileReadings } from '../extension/core/profile/wording';
import type { Result } from '../extension/core/result/result';
import { link } from './controls';
import { element, prose, section, type Content } from './elements';
import { send } from './messaging';
import { notice } from './notices';

export function profileSection(result: Result): Content {
  if (!result.profile) return false;
  const { reportPath, problem, from } = result.profile;
  const readings = profileReadings(result).map(({ label, value, sentence, isSuspect }) => [
    element('dt', {}, label),
    element(
      'dd',
      { class: isSuspect ? 'suspect' : '' },
      element(
        'strong',
        {},
        isSuspect && element('span', { role: 'img', 'aria-label': 'Look here:' }, '▲ '),
        value,
      ),
      element('div', { class: 'muted' }, prose(sentence)),
    ),
  ]);
  const method = profileMethod(result.profile);
  return section(
    'Profile',
    problem &&
      element('ul', { class: 'notices' }, notice('warning', prose(problem.cause), prose(problem.remedy))),
    readings.length > 0 && element('dl', { class: 'facts readings' }, readings),
    from === 'counts' && method.map((text) => element('p', { class: 'muted' }, prose(text))),
    reportPath !== undefined &&
      element(
        'p',
        { class: 'muted' },
        `${method.join(' ')} `,
        link('Save the report…', reportPath, send.bind(undefined, { kind: 'saveReport' })),
      ),
  );
}
