import type { Result, Timing, Variable } from '../result/result';
import { flawOf } from '../result/wording';
import { hasRates, rankOf, valueAt } from './points';
import type { Sweep } from './sweep';
import { speedupOf } from './wording';

type Cell = Variable | undefined;
type Field = readonly [name: string, cell: (result: Result) => Cell];

/** Below the timer's resolution the quantiles are only its noise. */
const resolved = (timing: Timing | undefined): Timing | undefined =>
  timing?.belowUs === undefined ? timing : undefined;

const rates = (result: Result): Result['roofline'] => (hasRates(result) ? result.roofline : undefined);

/** Every sweep has these columns, even if they are empty, so that scripts can rely on them. */
const FIELDS: readonly Field[] = [
  ['status', ({ status }) => status],
  ['flaw', flawOf],
  ['rank', rankOf],
  ['median_us', ({ timing }) => resolved(timing)?.medianUs],
  ['p20_us', ({ timing }) => resolved(timing)?.p20Us],
  ['p80_us', ({ timing }) => resolved(timing)?.p80Us],
  ['below_us', ({ timing }) => timing?.belowUs],
  ['gbps', (result) => rates(result)?.gbps],
  ['bytes_from', ({ roofline }) => roofline?.bytesFrom],
  ['tflops', (result) => rates(result)?.tflops],
  ['share_of_limit', (result) => rates(result)?.share],
  ['bound', ({ roofline }) => roofline?.bound],
  ['reference', ({ reference }) => reference?.name],
  [
    'reference_us',
    ({ reference }) => (reference?.timing?.belowUs === undefined ? reference?.medianUs : undefined),
  ],
  ['speedup', speedupOf],
  ['output', ({ output }) => output.verdict],
  ['memcheck', ({ memcheck }) => memcheck.verdict],
  ['registers', ({ resources }) => resources?.registers],
  ['samples', ({ timing }) => timing?.samplesUs.length],
  ['mode', ({ timing }) => timing?.mode],
  ['warnings', ({ warnings }) => warnings.map(({ kind }) => kind).join(' ')],
  [
    'message',
    ({ status, message, reference }) => (status === 'ok' && !reference?.problem ? undefined : message),
  ],
  ['gpu', ({ environment }) => environment.gpu?.name],
  ['file', ({ file }) => file],
  ['line', ({ line }) => line],
  ['gpu_uuid', ({ environment }) => environment.gpu?.uuid],
  ['sm_clock_mhz', ({ environment }) => environment.smClockMhz],
  ['temperature_c', ({ environment }) => environment.temperatureC],
  ['power_w', ({ environment }) => environment.powerW],
  ['flops_from', ({ roofline }) => roofline?.flopsFrom],
  ['write_back_us', ({ timing }) => timing?.writeBackUs],
];

/**
 * An apostrophe keeps a spreadsheet from reading text as a formula. Where the list separator is a
 * semicolon or a tab, a cell can also start after one of those, or on a new line.
 */
function defused(text: string): string {
  return text.replace(/^(?=\s*[\t\r])|(?<=^|[;\t\r\n])(?=[\s"]*[=+\-@＝＋－＠])/g, "'");
}

function cellText(cell: Cell): string {
  if (typeof cell !== 'string') return String(cell ?? '');
  const text = defused(cell);
  return /[",;\t\r\n]/.test(text) ? `"${text.replaceAll('"', '""')}"` : text;
}

export function writeCsv({ axes, results }: Sweep): string {
  const lead: Field[] = [
    ['kernel', ({ kernel }) => kernel],
    ['case', (result) => result.case],
  ];
  const taken = new Set([...lead, ...FIELDS].map(([name]) => name));
  const fields = [
    ...lead,
    ...axes.map(({ name }): Field => [
      taken.has(name) ? `axis.${name}` : name,
      (result) => valueAt(result, name),
    ]),
    ...FIELDS,
  ];
  return [fields.map(([name]) => name), ...results.map((result) => fields.map(([, cell]) => cell(result)))]
    .map((cells) => `${cells.map(cellText).join(',')}\r\n`)
    .join('');
}
