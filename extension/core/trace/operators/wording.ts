// The words of the table of operators, for the viewer and the terminal alike.
import { formatBytes, formatCount, formatNumber, formatPercent, formatTime } from '../../result/format';
import { cutText } from '../viewing/labels';
import { shareOf } from '../wording';
import type { NoLimit } from './limit';
import type { OperatorRow, OperatorTable } from './table';

/** A few words for a table's cell, and a sentence. */
export const NO_LIMIT: Record<NoLimit, readonly [brief: string, full: string]> = {
  'no-shapes': ['no shapes', 'The trace has no shapes for it.'],
  'no-formula': ['no formula', 'Kernel Lens has no formula for its work.'],
  'no-values': [
    'no settings',
    'The trace lacks the values of its scalar arguments, which PyTorch records since 2.1.',
  ],
  'long-list': [
    'long list',
    'PyTorch records no shapes for a list of more than 30 tensors, and old versions for no list.',
  ],
  'list-type': [
    'no element type',
    "Neither the trace nor the kernel's name gives the type of its list of tensors.",
  ],
  'depends-on-data': [
    'depends on data',
    'Its work depends on indices or lengths that the trace does not have.',
  ],
  'other-arguments': ['unusual arguments', "Kernel Lens's formula does not cover these arguments."],
  communication: [
    'communication',
    'It communicates, so its time depends on the network and the other ranks.',
  ],
  transfer: ['transfer', 'It copies to or from the GPU, over a link whose speed the trace does not give.'],
  'unknown-gpu': ['unknown GPU', "This GPU's peaks are not known."],
  'unknown-peak': ['unknown peak', "This GPU's peak for that element type is not known."],
  cached: [
    'faster than memory',
    "It ran faster than the GPU's memory allows, and its data is small enough for L2 to have served or kept much of it.",
  ],
  beaten: [
    'faster than the peaks',
    "It ran faster than the GPU's peaks allow for its shapes. Either it did less work than they imply, or the GPU ran above its rated clock.",
  ],
};

export const CAVEATS: Record<NonNullable<OperatorRow['caveat']>, string> = {
  'least-bytes':
    'The trace does not say how a generated kernel uses its tensors, so its bytes and its limit may be higher.',
  'full-groups':
    'The trace lacks the sizes of the groups. They are taken to be nonempty and to cover the operands.',
};

const RECORD_SHAPES =
  'The trace has no shapes, so the work of its operators is unknown. Record it with `record_shapes=True` in `torch.profiler.profile`, or with `kernel-lens trace --record`.';
/** Work outside any operator is mentioned if it is at least this share of all. */
const OUTSIDE_SHARE = 0.01;
const MAX_GPU_NAME_LENGTH = 80;

function limitsSentence({ gpu, knownGpu, workUs, limitedUs, gainUs, lacksShapes }: OperatorTable): string {
  if (lacksShapes) return RECORD_SHAPES;
  if (gpu === undefined) return 'The trace does not name its GPU, so the operators have no limits.';
  if (knownGpu === undefined)
    return `The peaks of ${cutText(gpu, MAX_GPU_NAME_LENGTH)} are not known, so the operators have no limits.`;
  if (limitedUs === 0) return 'No operator has a known limit.';
  return `Operators with a known limit hold ${shareOf(limitedUs, workUs)} of the GPU time that is not communication. At the ${knownGpu}'s peaks, they would take ${formatTime(limitedUs - gainUs)} instead of ${formatTime(limitedUs)}.`;
}

export function operatorsHeadline(table: OperatorTable): string {
  const { outsideUs, unlaunchedUs, workUs } = table;
  return [
    limitsSentence(table),
    outsideUs > OUTSIDE_SHARE * workUs &&
      `Work outside any operator, such as a graph's replay, takes ${formatTime(outsideUs)}.`,
    unlaunchedUs > OUTSIDE_SHARE * workUs &&
      `For ${formatTime(unlaunchedUs)} of work the trace has no launch, as when it was queued before the recording began.`,
  ]
    .filter(Boolean)
    .join(' ');
}

const UNKNOWN = '–';

function formatFlops(flops: number): string {
  const prefixes = ['', 'k', 'M', 'G', 'T', 'P', 'E'];
  const power = Math.min(Math.floor(Math.log10(Math.max(flops, 1) / 0.9995) / 3), prefixes.length - 1);
  return `${Number(formatNumber(flops / 1000 ** power))} ${prefixes[power]!}FLOP`;
}

export interface Column {
  readonly label: string;
  readonly meaning: string;
  readonly value: (row: OperatorRow) => number | undefined;
  readonly text: (row: OperatorRow) => string;
}

/** `bound` is put before the figure of a row whose bytes may be higher. */
function column(
  label: string,
  meaning: string,
  value: Column['value'],
  format: (value: number) => string,
  bound = '',
): Column {
  const text = (row: OperatorRow): string => {
    const own = value(row);
    return own === undefined ? UNKNOWN : (row.caveat === 'least-bytes' ? bound : '') + format(own);
  };
  return { label, meaning, value, text };
}

const TIME = column(
  'GPU time',
  'The time of its kernels, copies and memsets',
  (row) => row.gpuUs,
  formatTime,
);
const WORK = [
  column('Calls', 'How often it was called', (row) => row.calls, formatCount),
  column(
    'Operations',
    'Of all calls. Only products of matrices are counted.',
    (row) => row.flops,
    formatFlops,
  ),
  column('Bytes', 'What all calls must read and write', (row) => row.bytes, formatBytes, '≥ '),
];

export const LIMITED_COLUMNS: readonly Column[] = [
  column('To win', 'The GPU time less the limit', (row) => row.gainUs, formatTime, '≤ '),
  TIME,
  column('Limit', "The time at the GPU's peaks", (row) => row.limitUs, formatTime, '≥ '),
  column(
    'Of peak',
    'The limit as a share of the GPU time',
    ({ limitUs, gpuUs }) => limitUs && limitUs / gpuUs,
    formatPercent,
    '≥ ',
  ),
  ...WORK,
];

export const UNLIMITED_COLUMNS: readonly Column[] = [TIME, ...WORK];

/** The peak that gives a row's limit, or why it has none. */
export function boundText({ bound, peak, noLimit }: OperatorRow): string {
  if (noLimit) return NO_LIMIT[noLimit][0];
  return bound === 'compute' && peak ? peak : 'memory';
}

export const shortName = (name: string): string => name.replace(/^aten::/, '');

/** Writes a run of equal shapes or layouts once, as in `3 × float32[8]`. */
export function withoutRepeats(list: string): string {
  const runs: { text: string; count: number }[] = [];
  for (const [text] of list.matchAll(/\([^)]*\)|\w+\[[^\]]*\]|\w[\w ]*/g)) {
    const last = runs.at(-1);
    if (last?.text === text) last.count++;
    else runs.push({ text, count: 1 });
  }
  return runs.map(({ text, count }) => (count > 1 ? `${count} × ${text}` : text)).join(', ');
}
