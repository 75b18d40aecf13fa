import { escaped, markdownTable, paragraph } from '../result/markdown';
import { notesOf } from './notes';
import type { Sweep } from './sweep';
import { pointRows, pointTable } from './table';
import { bestRows, machineRows, wordSweep } from './wording';

export function writeMarkdown(sweep: Sweep): string {
  const { title, headline } = wordSweep(sweep);
  const best = bestRows(sweep);
  const alignment = pointTable(sweep).map(({ isNumeric }) => isNumeric);
  const notes = notesOf(sweep, ({ file, line, message }) => `${file}:${line}: ${message}`);
  const blocks = [
    `# ${escaped(title)}`,
    paragraph(headline),
    machineRows(sweep)
      .map(([label, value]) => `- ${label}: ${escaped(value)}`)
      .join('\n'),
    ...(best.rows.length > 0 ? ['## For each problem', markdownTable(best)] : []),
    ...(sweep.results.length > 0 ? ['## Points', markdownTable(pointRows(sweep), alignment)] : []),
    ...(notes.length > 0 ? ['## Notes', notes.map((note) => `- ${paragraph(note)}`).join('\n')] : []),
  ];
  return `${blocks.filter(Boolean).join('\n\n')}\n`;
}
