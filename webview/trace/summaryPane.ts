import { sum } from '../../extension/core/aggregation';
import { formatBytes, formatTime, plural } from '../../extension/core/result/format';
import type { KernelRow } from '../../extension/core/trace/analysis/kernelRows';
import type { MemoryPeak } from '../../extension/core/trace/analysis/memoryPeak';
import type { DeviceSummary } from '../../extension/core/trace/analysis/summary';
import { cutText } from '../../extension/core/trace/viewing/labels';
import { CAUSE_MEANINGS, memorySentence, shareOf, shownIdle } from '../../extension/core/trace/wording';
import { link } from '../controls';
import { element, section, type Content } from '../elements';
import { kernelTable, swatch } from './kernelTable';

const TOP_SOURCES = 10;

function bar(share: number, property: 'width' | 'height'): HTMLElement {
  const filled = element('div');
  filled.style[property] = `${Math.min(100 * share, 100)}%`;
  return filled;
}

interface Part {
  readonly label: Content;
  readonly amount: number;
}

function shareList(parts: readonly Part[], whole: number, format = formatTime): Content {
  const rows = parts.map(({ label, amount }) =>
    element(
      'tr',
      {},
      element('td', {}, label, element('div', { class: 'share' }, bar(amount / whole, 'width'))),
      element('td', {}, format(amount)),
      element('td', {}, shareOf(amount, whole)),
    ),
  );
  return rows.length > 0 && element('table', { class: 'shares' }, element('tbody', {}, rows));
}

/** Finds a row's events in the chart. */
export interface Finders {
  readonly kernel: (row: KernelRow) => void;
  readonly source: (name: string) => void;
}

/** The largest of the host's operators and ranges, each with a link to the chart, and then the rest together. */
function hostParts(named: readonly { name: string; amount: number }[], find: Finders): Part[] {
  const rest = named.slice(TOP_SOURCES);
  return [
    ...named.slice(0, TOP_SOURCES).map(({ name, amount }) => ({
      label: name.startsWith('(')
        ? name
        : link(cutText(name, 160), 'Find it in the chart', () => find.source(name)),
      amount,
    })),
    ...(rest.length > 0
      ? [{ label: plural(rest.length, 'other'), amount: sum(rest.map(({ amount }) => amount)) }]
      : []),
  ];
}

function memorySection(memory: MemoryPeak, find: Finders): Content {
  const holders = hostParts(
    memory.holders.map(({ name, bytes }) => ({ name, amount: bytes })),
    find,
  );
  return section('Memory at its peak', [
    element('p', { class: 'memory-peak' }, memorySentence(memory)),
    shareList(holders, memory.allocatedBytes, formatBytes),
  ]);
}

export function deviceSections(device: DeviceSummary, operators: Content, find: Finders): Content {
  const { busyUs, classes, kernels, exposedCommunicationUs } = device;
  const { idle, idleUs, title } = shownIdle(device);
  const exposed = classes.some((part) => part.class === 'communication')
    ? [{ label: 'communication not hidden by compute', amount: exposedCommunicationUs }]
    : [];
  const sources = hostParts(
    idle.sources.map(({ name, us }) => ({ name, amount: us })),
    find,
  );
  const causes = idle.causes.map(({ cause, us }) => ({
    label: [cause, element('span', { class: 'muted' }, ` · ${CAUSE_MEANINGS[cause]}`)],
    amount: us,
  }));
  const overTime = element(
    'div',
    { class: 'over-time', role: 'img', 'aria-label': 'Utilization over time' },
    device.utilizationOverTime.map((share) => bar(share, 'height')),
  );
  return [
    element(
      'div',
      { class: 'columns' },
      element(
        'div',
        {},
        section(
          `Busy for ${formatTime(busyUs)}`,
          shareList(
            [
              ...classes.map((part) => ({ label: [swatch(part.class), part.class], amount: part.us })),
              ...exposed,
            ],
            busyUs,
          ),
        ),
        section(
          `${title} for ${formatTime(idleUs)}, in ${plural(idle.gaps, 'gap')}`,
          shareList(causes, idleUs),
        ),
        section(`Utilization over the ${device.denominator}, 0 to 100%`, overTime),
      ),
      section('What the host was in while the GPU idled', shareList(sources, idleUs)),
    ),
    operators,
    section('Kernels', kernels.length > 0 && kernelTable(kernels, find.kernel)),
    device.memory && memorySection(device.memory, find),
  ];
}
