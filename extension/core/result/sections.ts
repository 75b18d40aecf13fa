// The facts and tables of a result. The panel and `--verbose` both show every section listed here.
import { callRows, kernelTable, operatorTable, scopeTable, type Table } from '../call/wording';
import { lineNotes, type LineNote } from '../counts/lineNotes';
import { gapRows, lineTable, type LineTable } from '../counts/lineTable';
import { rooflineRows } from '../roofline/wording';
import {
  environmentRows,
  launchRows,
  launchText,
  referenceRows,
  resourceRows,
  timingRows,
  type Row,
} from './details';
import type { Result } from './result';

export interface Section {
  /** The panel adds charts or controls to the sections whose names it knows. */
  readonly name: string;
  readonly title: string;
  /** Whether the section is rarely needed. If it is false, the panel unfolds the section. */
  readonly isDetail?: boolean;
  /** Source text that heads the section. */
  readonly code?: string | undefined;
  /** The line in the user's program that made a captured call. */
  readonly site?: { readonly file: string; readonly line: number } | undefined;
  readonly rows?: readonly Row[];
  /** The labels of the rows that repeat the code or another section. The terminal leaves them out. */
  readonly repeated?: readonly string[];
  readonly table?: Table | undefined;
  readonly lineNotes?: readonly LineNote[];
  /** The terminal leaves it out of a section that is a detail. */
  readonly lineTable?: LineTable | undefined;
  /** A remark on how to read the section, which only the panel has room for. */
  readonly note?: string | undefined;
}

function lineSections(result: Result): (Section | false)[] {
  const { timing, counts, profile } = result;
  const notes = lineNotes(result);
  const [table, rows] = timing && counts ? [lineTable(counts), gapRows(counts)] : [undefined, []];
  return [
    notes.length > 0 && {
      name: 'costliest-lines',
      title: 'Costliest lines',
      lineNotes: notes,
      note: profile?.lines?.some(({ stall }) => stall !== undefined)
        ? 'A wait shows at the line that needs the data, which may follow the line that asks for it.'
        : undefined,
    },
    (table !== undefined || rows.length > 0) && {
      name: 'line-counts',
      title: 'Counts',
      isDetail: !profile,
      rows,
      lineTable: table,
    },
  ];
}

/** In the order of the panel. `kernelFilter` picks among the kernels of a Python call. */
export function sectionsOf(result: Result, kernelFilter = ''): Section[] {
  const { timing, launch, call, reference, roofline } = result;
  const { kernels = [], operators = [], scopes = [] } = call ?? {};
  const sections: (Section | false | undefined)[] = [
    ...lineSections(result),
    { name: 'reference', title: reference ? 'Reference' : 'Output', rows: referenceRows(result) },
    call && {
      name: 'kernels',
      title: 'Kernels',
      table: kernels.length > 0 ? kernelTable(call, kernelFilter) : undefined,
    },
    call && operators.length > 0 && { name: 'operators', title: 'Operators', table: operatorTable(call) },
    call && scopes.length > 0 && { name: 'scopes', title: 'Scopes and metrics', table: scopeTable(call) },
    roofline && { name: 'roofline', title: 'Roofline', rows: rooflineRows(roofline) },
    (launch ?? call) && {
      name: 'launch',
      title: timing ? 'The launch that ran' : 'Launch',
      code: launch && launchText(result),
      site: call?.site,
      rows: [...launchRows(result), ...callRows(result)],
      repeated: ['Grid', 'Block', 'Host time'],
    },
    { name: 'resources', title: 'Resources', isDetail: timing !== undefined, rows: resourceRows(result) },
    timing && { name: 'method', title: 'Method', isDetail: true, rows: timingRows(timing) },
    { name: 'machine', title: 'Machine', isDetail: true, rows: environmentRows(result) },
  ];
  return sections.flatMap((section) => section || []);
}
