import { profileMethod, profileReadings } from '../extension/core/profile/wording';
import type { Result } from '../extension/core/result/result';
import { link } from './controls';
import { html, prose, section, termList, type Content } from './elements';
import { send } from './messaging';
import { notice, noticeList } from './notices';

export function profileSection(result: Result): Content {
  if (!result.profile) return false;
  const { reportPath, problem, from } = result.profile;
  const readings = profileReadings(result).map(({ label, value, sentence, isSuspect }) => {
    const mark = isSuspect && html`<span class="suspect" role="img" aria-label="Look here:">▲ </span>`;
    return [
      label,
      html`<strong>${mark}${value}</strong>
        <div class="muted">${prose(sentence)}</div>`,
    ] as const;
  });
  const method = profileMethod(result.profile);
  const save =
    reportPath !== undefined && link('Save the report…', reportPath, () => send({ kind: 'saveReport' }));
  return section(
    'Profile',
    problem && noticeList([notice('warning', prose(problem.cause), prose(problem.remedy))]),
    termList(readings, 'facts readings'),
    from === 'counts' && method.map((text) => html`<p class="muted">${prose(text)}</p>`),
    save && html`<p class="muted">${method.join(' ')} ${save}</p>`,
  );
}
