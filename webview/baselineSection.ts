import { FORMS } from '../extension/core/assembly/listing';
import { baselineName, baselineRows } from '../extension/core/compare/baselineWording';
import type { View } from '../extension/core/protocol/panel';
import type { Baseline, Result } from '../extension/core/result/result';
import { comparedText } from '../extension/core/result/wording';
import { link } from './controls';
import { factList, html, prose, table, type Content } from './elements';
import { fold } from './folds';
import { send } from './messaging';
import { notice, noticeList } from './notices';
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
  return noticeList(items);
}

export function baselineSection(result: Result, { address }: View): Content {
  const { baseline } = result;
  if (!baseline) return false;
  const { name, createdAt, times, changes, diff } = baseline;
  const isDrawn = times && (times.old.belowUs ?? times.new.belowUs) === undefined;
  const made = createdAt !== undefined && [
    `Made ${new Date(createdAt).toLocaleString()}.`,
    address && [' Diff: ', diffLinks(name)],
  ];
  const changed = changes.map((change) => [prose(change.name), change.old, change.new]);
  const lines = diff.map(
    (line) => html`<div class=${DIFF_CLASSES[line.charAt(0)] ?? ''}>${line.replace(/^@@ /, '')}</div>`,
  );
  const differing = [...(diff.length > 0 ? ['source'] : []), ...changes.map((change) => change.name)];
  const hint = baseline.problem?.cause ?? (differing.length > 0 ? `changed: ${differing.join(', ')}` : '');
  return fold({ name: 'baseline', title: `Against ${baselineName(baseline)}`, hint }, [
    made && html`<p class="muted lead-in">${made}</p>`,
    notices(baseline),
    times &&
      html`<div class="figures">${factList(baselineRows(baseline))}${isDrawn && overlayFigure(times)}</div>`,
    changed.length > 0 &&
      html`<div class="changes">${table(['Changed', 'Baseline', 'This one'], changed)}</div>`,
    lines.length > 0 &&
      html`<pre class="diff" aria-label="What has changed in the source" tabindex="0">${lines}</pre>`,
  ]);
}
