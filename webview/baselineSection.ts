import { FORMS } from '../extension/core/assembly/listing';
import { baselineName, baselineRows } from '../extension/core/compare/baselineWording';
import type { View } from '../extension/core/protocol/panel';
import type { Baseline, Result } from '../extension/core/result/result';
import { comparedText } from '../extension/core/result/wording';
import { link } from './controls';
import { element, factList, prose, section, table, type Content } from './elements';
import { send } from './messaging';
import { notice } from './notices';
import { overlayFigure } from './overlayChart';

const DIFF_CLASSES: Record<string, string> = { '+': 'added', '-': 'removed', '@': 'muted' };

/** Links to what differs from a run of the history. */
export function diffLinks(id: string): Content {
  return [
    link(
      'source',
      'From that run to the files as they are now',
      send.bind(undefined, { kind: 'diffSource', id }),
    ),
    FORMS.map((form) => [
      ' · ',
      link(
        form.toUpperCase(),
        'From that run to the one shown',
        send.bind(undefined, { kind: 'assembly', form, id }),
      ),
    ]),
  ];
}

function notices({ problem, output, notes }: Baseline): Content {
  const items = [
    ...(problem ? [notice('warning', prose(problem.cause), prose(problem.remedy))] : []),
    ...(output?.compared ?? [])
      .filter(({ first }) => first)
      .map((compared) => notice('warning', prose(comparedText(compared, 'the baseline')))),
    ...notes.map((note) => notice('warning', prose(note))),
  ];
  return items.length > 0 && element('ul', { class: 'notices' }, items);
}

export function baselineSection(result: Result, { address }: View): Content {
  const { baseline } = result;
  if (!baseline) return false;
  const { name, createdAt, times, changes, diff } = baseline;
  const isDrawn = times && (times.old.belowUs ?? times.new.belowUs) === undefined;
  return section(
    `Against ${baselineName(baseline)}`,
    createdAt !== undefined &&
      element(
        'p',
        { class: 'muted lead-in' },
        `Made ${new Date(createdAt).toLocaleString()}.`,
        address && [' Diff: ', diffLinks(name)],
      ),
    notices(baseline),
    times &&
      element('div', { class: 'figures' }, factList(baselineRows(baseline)), isDrawn && overlayFigure(times)),
    changes.length > 0 &&
      element(
        'div',
        { class: 'changes' },
        table(
          ['Changed', 'Baseline', 'This one'],
          changes.map((change) => [prose(change.name), change.old, change.new]),
        ),
      ),
    diff.length > 0 &&
      element(
        'pre',
        { class: 'diff', 'aria-label': 'What has changed in the source', tabindex: '0' },
        diff.map((line) =>
          element('div', { class: DIFF_CLASSES[line.charAt(0)] ?? '' }, line.replace(/^@@ /, '')),
        ),
      ),
  );
}
