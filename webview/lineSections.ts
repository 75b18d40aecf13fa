import type { Section } from '../extension/core/result/sections';
import { factList, html, prose, table, type Content } from './elements';
import { notice, noticeList, sourceLink } from './notices';

export function lineNotesContent({ lineNotes = [], note }: Section): Content {
  const items = lineNotes.map((each) =>
    notice(
      'warning',
      [sourceLink(each), ' ', prose(each.brief)],
      [
        html`<div class="code">${each.text}</div>`,
        each.advice.map(({ sentence, remedy }) => html`<div>${prose(`${sentence} ${remedy}`)}</div>`),
      ],
    ),
  );
  return [noticeList(items), note !== undefined && html`<p class="muted">${note}</p>`];
}

export function lineTableContent({ rows = [], lineTable }: Section): Content {
  const cells = lineTable?.lines.map((line, i) => [
    html`<div class="counted-line">
      ${sourceLink(line)}<span class="code muted" title=${line.text}>${line.text}</span>
    </div>`,
    ...(lineTable.rows[i] ?? []).slice(1),
  ]);
  const counts = lineTable &&
    cells && [
      html`<div class="call-table" tabindex="0">${table(lineTable.header, cells)}</div>`,
      lineTable.note !== '' && html`<p class="muted">${lineTable.note}</p>`,
    ];
  return html`<div class="line-counts">
    ${counts}
    <div class="muted">${factList(rows, prose)}</div>
  </div>`;
}
