// The operators by shape: those with a limit, and then those without.
import { formatBandwidth, formatFlopRate, formatTime, plural } from '../../extension/core/result/format';
import type { PageRow, PageTable } from '../../extension/core/trace/operators/pageTable';
import {
  boundText,
  CAVEATS,
  LIMITED_COLUMNS,
  NO_LIMIT,
  operatorsHeadline,
  shortName,
  UNLIMITED_COLUMNS,
  withoutRepeats,
} from '../../extension/core/trace/operators/wording';
import { button } from '../controls';
import { addContent, element, prose, section, termList, type Content } from '../elements';
import { ask } from './client';
import { benchmarkLink, captureLink } from './detailsPane';
import { sortedTable, type TableColumn } from './sortedTable';

const KINDS = [
  { hasLimit: true, numbers: LIMITED_COLUMNS, last: 'Bound by', pageRows: 10, name: 'Operator' },
  { hasLimit: false, numbers: UNLIMITED_COLUMNS, last: 'Why', pageRows: 5, name: 'Operator without a limit' },
].map((kind) => ({ ...kind, order: { label: kind.numbers[0]!.label, descending: true } }));

function facts(row: PageRow): Content {
  const { calls, gpuUs, flops, bytes, noLimit, caveat, layout } = row;
  const rates = [
    formatTime(gpuUs / calls),
    gpuUs > 0 && flops && formatFlopRate(flops / gpuUs / 1e6),
    gpuUs > 0 && bytes && formatBandwidth(bytes / gpuUs / 1e3),
  ];
  const rows: [string, Content][] = [
    ['A call', rates.filter(Boolean).join(' · ')],
    ['Layout', layout && withoutRepeats(layout)],
    ['Kernels', row.kernels.map((name) => element('div', {}, name))],
    ['No limit', noLimit && NO_LIMIT[noLimit][1]],
    ['Note', caveat && CAVEATS[caveat]],
  ];
  return termList(rows.filter(([, value]) => value));
}

function nameCell(row: PageRow, find: (name: string) => void): Content {
  const layouts = new Set(row.layout?.match(/transposed|permuted|strided|broadcast/g));
  const shapes = [withoutRepeats(row.shapes), ...layouts].filter(Boolean).join(' · ');
  return element(
    'details',
    {},
    element(
      'summary',
      {},
      element('span', { class: 'name' }, shortName(row.name)),
      row.benchmark !== 'none' && [' ', benchmarkLink(row)],
      shapes !== '' && element('div', { class: 'muted' }, shapes),
    ),
    facts(row),
    button('Find in the chart', () => find(row.name)),
  );
}

/** An operator that has no benchmark of its own may launch a kernel of the workspace. */
function addCaptureLinks(rows: readonly PageRow[], lines: readonly HTMLElement[]): void {
  const launches = rows.flatMap((row, i) =>
    row.benchmark === 'none' ? row.launches.map((launch) => ({ ...launch, line: lines[i]! })) : [],
  );
  if (launches.length === 0) return;
  void ask({ kind: 'locate', names: launches.map(({ name }) => name) }).then((found) => {
    const located = launches.filter((_, i) => found[i]);
    for (const launch of located) {
      const hasSeveral = located.some((other) => other !== launch && other.line === launch.line);
      const holder = element('span');
      addContent(holder, ' ', captureLink(launch, hasSeveral ? `Benchmark ${launch.name}` : undefined));
      launch.line.querySelector('.name')?.after(holder);
    }
  });
}

export function operatorsSection(table: PageTable, find: (name: string) => void): Content {
  const tables = KINDS.map(({ hasLimit, numbers, last, pageRows, name, order }) => {
    const rows = table.rows.filter(({ limitUs }) => (limitUs !== undefined) === hasLimit);
    const columns: TableColumn<PageRow>[] = [
      { label: name, value: (row) => shortName(row.name), text: (row) => nameCell(row, find) },
      ...numbers.filter(({ value }) => rows.some((row) => value(row) !== undefined)),
      { label: last, value: boundText, text: boundText },
    ];
    const noun = hasLimit ? 'operator' : 'such operator';
    return (
      rows.length > 0 &&
      sortedTable(rows, { look: 'operators', noun, columns, pageRows, order, onDrawn: addCaptureLinks })
    );
  });
  return (
    table.rows.length > 0 &&
    section(
      'Operators',
      element('p', {}, prose(operatorsHeadline(table))),
      tables,
      table.moreRows > 0 &&
        element(
          'p',
          { class: 'muted' },
          `The command line's JSON has ${plural(table.moreRows, 'more row')}.`,
        ),
    )
  );
}
