import type { Section } from '../extension/core/result/sections';
import { element, factList, prose, table, type Content } from './elements';
import { notice, sourceLink } from './notices';

export function lineNotesContent({ lineNotes = [], note }: Section): Content {
  const items = lineNotes.map((each) =>
    notice(
      'warning',
      [sourceLink(each), ' ', prose(each.brief)],
      [
        element('div', { class: 'code' }, each.text),
        each.advice.map(({ sentence, remedy }) => element('div', {}, prose(`${sentence} ${remedy}`))),
      ],
    ),
  );
  return [
    element('ul', { class: 'notices' }, items),
    note !== undefined && element('p', { class: 'muted' }, note),
  ];
}

export function lineTableContent({ rows = [], lineTable }: Section): Content {
  const cells = lineTable?.lines.map((line, i) => [
    element('div', { class: 'counted-line' }, [
      sourceLink(line),
      element('span', { class: 'code muted', title: line.text }, line.text),
    ]),
    ...(lineTable.rows[i] ?? []).slice(1),
  ]);
  return element(
    'div',
    { class: 'line-counts' },
    lineTable &&
      cells && [
        element('div', { class: 'call-table', tabindex: '0' }, table(lineTable.header, cells)),
        lineTable.note !== '' && element('p', { class: 'muted' }, lineTable.note),
      ],
    element('div', { class: 'muted' }, factList(rows, prose)),
  );
}
