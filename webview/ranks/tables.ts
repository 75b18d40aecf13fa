// The page's tables. A row opens a rank's timeline at the place that it is about.
import { formatTime } from '../../extension/core/result/format';
import type { Difference } from '../../extension/core/trace/ranks/differences';
import type { TimeSplit } from '../../extension/core/trace/ranks/digest';
import type { RankRow, RanksReport } from '../../extension/core/trace/ranks/report';
import {
  barParts,
  differenceCells,
  differenceColumns,
  differenceNote,
  differencesTitle,
  RANK_COLUMNS,
  rankCells,
  STEP_COLUMNS,
  stepCells,
} from '../../extension/core/trace/ranks/wording';
import { element, html, section, withVariables, type Content } from '../elements';
import { openPlace, request } from './requests';

interface Row {
  readonly name: string;
  readonly note?: string | undefined;
  /** What the row opens, for its tooltip. */
  readonly opens: string;
  readonly open: () => void;
  readonly bar?: Content;
  readonly cells: readonly string[];
  readonly isLate?: boolean;
}

/** Differences past this many are folded away. */
const SHOWN_DIFFERENCES = 6;

function rowContent({ name, note, opens, open, bar, cells, isLate }: Row): Content {
  // The button's click reaches the row, so the keyboard and the mouse take one path.
  return html`<tr class=${isLate ? 'late' : ''} title="Open ${opens}" @click=${open}>
    <th scope="row">
      <button class="plain">${name}</button>
      ${note ? html`<span class="muted note">${note}</span>` : undefined}
    </th>
    ${bar && html`<td class="bar-cell">${bar}</td>`} ${cells.map((cell) => html`<td>${cell}</td>`)}
  </tr>`;
}

function rowTable(look: string, [first, ...others]: readonly string[], rows: readonly Row[]): Content {
  return (
    rows.length > 0 &&
    html`<table class="rows ${look}">
      <thead>
        <tr>
          <th scope="col">${first}</th>
          ${rows[0]?.bar && html`<th scope="col" class="bar-cell">Time</th>`}
          ${others.map((label) => html`<th scope="col">${label}</th>`)}
        </tr>
      </thead>
      <tbody>
        ${rows.map(rowContent)}
      </tbody>
    </table>`
  );
}

function stackedBar(time: TimeSplit, longestUs: number): Content {
  const parts = barParts(time)
    .filter(({ us }) => us > 0)
    .map((part) => ({ ...part, text: `${part.label}: ${formatTime(part.us)}` }));
  return element(
    'div',
    { class: 'stack', role: 'img', 'aria-label': parts.map(({ text }) => text).join(', ') },
    parts.map(({ key, us, text }) =>
      withVariables(element('div', { class: `part ${key}`, title: text }), { share: us / longestUs }),
    ),
  );
}

function openRank({ file, device, place, stepLabel }: RankRow): void {
  if (place) openPlace(place, stepLabel);
  else request({ kind: 'open', file, device, step: stepLabel });
}

export function rankSection({ ranks, verdict }: RanksReport): Content {
  const longestUs = ranks.reduce((most, { time }) => Math.max(most, time.totalUs), 0);
  const isRepeated = new Set(ranks.map(({ rank }) => rank)).size < ranks.length;
  const hasHosts = new Set(ranks.map(({ host }) => host)).size > 1;
  const rows = ranks.map((row): Row => {
    const isLate = verdict.explanation !== undefined && verdict.lateRanks.includes(row.rank);
    const where = !row.place
      ? ''
      : verdict.lateRanks.includes(row.rank)
        ? ' where it was late'
        : ' at its longest wait';
    const notes = [
      isLate && 'late',
      isRepeated || row.rankFrom === 'order' ? row.name : hasHosts && row.host,
    ];
    return {
      name: `Rank ${row.rank}`,
      note: notes.filter(Boolean).join(', '),
      opens: `${row.name}${where}`,
      open: () => openRank(row),
      bar: stackedBar(row.time, longestUs),
      cells: rankCells(row),
      isLate,
    };
  });
  const key = ranks
    .slice(0, 1)
    .flatMap(({ time }) => barParts(time))
    .map(({ key, label }) => html`<span><span class="part ${key}"></span>${label}</span>`);
  return section(
    "Each rank's GPU time",
    html`<div class="legend muted">${key}</div>`,
    rowTable('by-rank', ['Rank', ...RANK_COLUMNS], rows),
  );
}

export function differenceSection({ verdict: { explanation } }: RanksReport): Content {
  if (!explanation) return undefined;
  const rowOf = (difference: Difference): Row => ({
    name: difference.name,
    note: differenceNote(difference),
    opens: `rank ${explanation.rank}'s timeline there`,
    open: () => openPlace(difference.place),
    cells: differenceCells(difference),
  });
  const list = (title: string, isOnHost: boolean): Content => {
    const rows = explanation.differences.filter(({ kind }) => (kind === 'host') === isOnHost).map(rowOf);
    const tableOf = (part: Row[]): Content =>
      rowTable('by-name', [title, ...differenceColumns(explanation)], part);
    const rest = rows.slice(SHOWN_DIFFERENCES);
    return [
      tableOf(rows.slice(0, SHOWN_DIFFERENCES)),
      rest.length > 0 &&
        html`<details>
          <summary class="muted">${rest.length} more</summary>
          ${tableOf(rest)}
        </details>`,
    ];
  };
  return section(
    differencesTitle(explanation),
    list('On the GPU', false),
    list('Idle while the host was in', true),
  );
}

export function stepSection({ steps }: RanksReport): Content {
  const rows = steps.map((step): Row => {
    const [name = '', ...cells] = stepCells(step);
    return {
      name,
      cells,
      opens: 'this step on the rank that waited least',
      open: () => openPlace(step.place),
    };
  });
  return steps.length > 1 && section('Step by step', rowTable('by-name', STEP_COLUMNS, rows));
}
