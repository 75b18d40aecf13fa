import { sum } from '../../extension/core/aggregation';
import { capitalised, formatTime, plural } from '../../extension/core/result/format';
import {
  SIDES,
  type Change,
  type Difference,
  type Row,
} from '../../extension/core/trace/difference/difference';
import type { Answer } from '../../extension/core/trace/difference/protocol';
import {
  callsText,
  isChange,
  oneLine,
  originText,
  remarkOn,
  signedTime,
  timeText,
  titleOf,
  totalsText,
  UNITS,
} from '../../extension/core/trace/difference/wording';
import { element, focusById, html, section, unbroken, withVariables, type Content } from '../elements';
import { request } from './requests';

const FIRST_ROWS = 15;
const LISTED_PARTS = 20;
const LISTED_SOURCES = 8;

/** What the user has done to the table. It starts afresh when other things are compared. */
let state = { subject: '', rowCount: FIRST_ROWS, unfolded: new Set<number>(), opened: -1 };

const directionOf = (us: number): string => (!isChange(us) ? '' : us > 0 ? 'slower' : 'faster');
const changeIn = (changes: readonly Change[]): number => sum(changes.map(({ deltaUs }) => deltaUs));

function changeCell(deltaUs: number, largestUs?: number): Content {
  const share = largestUs ? Math.min(Math.abs(deltaUs) / largestUs, 1) : 0;
  const bar = share > 0 && withVariables(element('div', { class: 'size' }), { share });
  return html`<td class="change ${directionOf(deltaUs)}">${signedTime(deltaUs)}${bar}</td>`;
}

function costCells(change: Change): Content {
  return SIDES.map(
    (side) =>
      html`<td class="cost" data-label=${capitalised(side)}>
        ${timeText(change[side])} <span class="muted calls">${callsText(change[side])}</span>
      </td>`,
  );
}

function plainLine(
  look: string,
  deltaUs: number,
  what: Content,
  costs: Content = html`<td colspan="2"></td>`,
): Content {
  return html`<tr class=${look}>
    ${changeCell(deltaUs)}
    <td class="what">${what}</td>
    ${costs}
  </tr>`;
}

function changeTable(title: string, lines: Content): Content {
  return html`<table class="changes-table">
    <thead>
      <tr>
        <th scope="col" class="change">Change</th>
        <th scope="col" class="what">${title}</th>
        ${SIDES.map((side) => html`<th scope="col" class="cost">${capitalised(side)}</th>`)}
      </tr>
    </thead>
    <tbody>
      ${lines}
    </tbody>
  </table>`;
}

function partLines(row: Row): Content {
  const shown = row.parts.slice(0, LISTED_PARTS);
  const lines = shown.map((part) => {
    const origin = originText(part);
    const [first, second] =
      row.fullName === undefined
        ? [oneLine(part.name), origin !== titleOf(row) && origin]
        : [origin || '(no operator)'];
    return plainLine(
      'part',
      part.deltaUs,
      html`${first}
        <div class="muted">${second}</div>`,
      costCells(part),
    );
  });
  return [
    row.parts.length > 1 && lines,
    row.parts.length > shown.length &&
      plainLine('part', row.deltaUs - changeIn(shown), 'all the other calls'),
    row.fullName !== undefined &&
      html`<tr class="part">
        <td class="change"></td>
        <td class="what code muted" colspan="3">${row.fullName}</td>
      </tr>`,
  ];
}

function rowLines(row: Row, index: number, largestUs: number, redraw: () => void): Content {
  const isUnfolded = state.unfolded.has(index);
  const open = (): void => {
    state.opened = index;
    request({ kind: 'openRow', row: index });
    redraw();
  };
  const toggle = (event: Event): void => {
    event.stopPropagation();
    if (!state.unfolded.delete(index)) state.unfolded.add(index);
    redraw();
  };
  const fold = html`<button
    class="plain fold"
    aria-expanded=${String(isUnfolded)}
    aria-label="Details of ${titleOf(row)}"
    title="Details"
    @click=${toggle}
  ></button>`;
  // A click that ends a selection of text is not meant to open anything.
  const onClick = ({ detail }: MouseEvent): void => {
    if (detail === 0 || getSelection()?.isCollapsed !== false) open();
  };
  return [
    html`<tr class="row" aria-current=${String(index === state.opened)} @click=${onClick}>
      ${changeCell(row.deltaUs, largestUs)}
      <td class="what">
        <button id="row-${index}" class="plain name" title="Open both timelines here">${titleOf(row)}</button>
        ${row.parts.length > 0 && fold}
        <div class="muted">${unbroken(remarkOn(row))}</div>
      </td>
      ${costCells(row)}
    </tr>`,
    isUnfolded && partLines(row),
  ];
}

export function rowSection({ difference, rowCount }: Answer, subject: string, redraw: () => void): Content {
  const { rows, totalUs, basis } = difference;
  if (subject !== state.subject) state = { subject, rowCount: FIRST_ROWS, unfolded: new Set(), opened: -1 };
  const shown = rows.slice(0, state.rowCount);
  const showMore = (): void => {
    state.rowCount *= 4;
    redraw();
    focusById(`row-${shown.length}`);
  };
  const rest = plural(rowCount - shown.length, 'other row');
  const more = html`<button class="plain name" title="Show more rows" @click=${showMore}>${rest}</button>`;
  const totals = SIDES.map(
    (side) => html`<td class="cost" data-label=${capitalised(side)}>${formatTime(difference[side].us)}</td>`,
  );
  return section(
    basis === 'whole' ? 'What changed' : `What changed in ${UNITS[basis]}`,
    changeTable('Kernel, operator or idle time', [
      shown.map((row, index) => rowLines(row, index, Math.abs(rows[0]?.deltaUs ?? 0), redraw)),
      rowCount > shown.length &&
        plainLine('rest', totalUs - changeIn(shown), rows.length > shown.length ? more : rest),
      plainLine(
        'total',
        totalUs,
        html`Total
          <div class="muted">${unbroken(totalsText(difference))}</div>`,
        totals,
      ),
    ]),
  );
}

export function idleSection({ idleSources, totals }: Difference): Content {
  const shown = idleSources.slice(0, LISTED_SOURCES).filter(({ deltaUs }) => isChange(deltaUs));
  const restUs = totals.idleUs - changeIn(shown);
  return section(
    'The change in idle time, by what the host was doing',
    shown.length > 0 &&
      changeTable('While the host was in', [
        shown.map((source) => plainLine('source', source.deltaUs, oneLine(source.name), costCells(source))),
        isChange(restUs) && plainLine('rest', restUs, 'anything else'),
      ]),
  );
}
