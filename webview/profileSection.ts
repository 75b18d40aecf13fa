import { lineText, PROFILE_METHOD, profileReadings } from '../extension/core/profile/wording';
import type { Result } from '../extension/core/result/result';
import { link } from './controls';
import { element, prose, section, type Content } from './elements';
import { send } from './messaging';
import { notice, sourceLink } from './notices';

export function profileSection(result: Result): Content {
  if (!result.profile) return false;
  const { reportPath, problem, lines = [] } = result.profile;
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
  const marked = lines.map((line) =>
    notice(
      'warning',
      [sourceLink(line), ' ', prose(lineText(line))],
      element('span', { class: 'code' }, line.text),
    ),
  );
  return [
    section(
      'Profile',
      problem &&
        element('ul', { class: 'notices' }, notice('warning', prose(problem.cause), prose(problem.remedy))),
      readings.length > 0 && element('dl', { class: 'facts readings' }, readings),
      reportPath !== undefined &&
        element(
          'p',
          { class: 'muted' },
          `${PROFILE_METHOD} `,
          link('Save the report…', reportPath, send.bind(undefined, { kind: 'saveReport' })),
        ),
    ),
    section(
      'Costliest lines',
      marked.length > 0 && [
        element('ul', { class: 'notices' }, marked),
        element(
          'p',
          { class: 'muted' },
          'A wait shows at the line that needs the data, which may follow the line that asks for it.',
        ),
      ],
    ),
  ];
}
