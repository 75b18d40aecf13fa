// Records a small transformer's training step, and times the generated benchmarks of its top operators against
// the trace. A trace from this GPU may be given instead. It needs PyTorch on PATH, and exits 1 on a miss.
import { execFileSync } from 'node:child_process';
import { join, resolve } from 'node:path';
import type { Result } from '../../extension/core/result/result';
import { OperatorTables, type OperatorRow } from '../../extension/core/trace/operators/table';
import { shortName, withoutRepeats } from '../../extension/core/trace/operators/wording';
import { functionName } from '../../extension/core/trace/kernelNames';
import { nameOf } from '../../extension/core/trace/model';
import { openTraceSource } from '../../extension/engine';
import { DIST, main } from '../../scripts/project';
import { Bench, fixture } from '../support/bench';
import { exitStatus, printTable, verdict } from './figures';

const TOP_ROWS = 10;
const ALLOWED_SHARE = 0.25;
const WARM_UP_STEPS = 4;

function record({ folder, environment }: Bench): string {
  const options = [
    '--record',
    '--scope',
    'step',
    '--skip',
    String(WARM_UP_STEPS),
    '--output',
    folder,
    '--json',
  ];
  const program = ['python3', fixture('python/transformer_step.py')];
  const text = execFileSync(process.execPath, [join(DIST, 'cli.js'), 'trace', ...options, '--', ...program], {
    env: environment,
    encoding: 'utf8',
    stdio: ['ignore', 'pipe', 'inherit'],
  });
  return (JSON.parse(text) as { traces: { path: string }[] }).traces[0]!.path;
}

const isNear = (us: number | undefined, tracedUs: number) =>
  us !== undefined && Math.abs(us / tracedUs - 1) <= ALLOWED_SHARE;

/** What the results show of why neither time is near the traced one. Undefined if they show nothing. */
function reasonFor(tracedUs: number, traced: string[], [hot, cold]: Result[]): string | undefined {
  const launched = hot!.call?.kernels?.map(({ fullName }) => functionName(fullName));
  const missing = launched?.length ? traced.filter((name) => !launched.includes(name)) : [];
  if (missing.length > 0) return `the benchmark does not launch ${missing.join(', ')}`;
  if (hot!.timing!.medianUs < tracedUs && tracedUs < cold!.timing!.medianUs)
    return 'between the two, as when part of the data is in L2';
  const profiledUs = hot!.call?.operators.reduce((total, { measuredUs = NaN }) => total + measuredUs, 0);
  if (isNear(profiledUs, tracedUs))
    return `the profiler reads ${profiledUs!.toFixed(2)} µs for the benchmark too, without the gaps between kernels`;
  return undefined;
}

async function measure(bench: Bench, text: string, row: OperatorRow, traced: string[]) {
  const tracedUs = row.gpuUs / row.calls;
  const results: Result[] = [];
  for (const mode of ['hot', 'cold'] as const)
    results.push(await bench.runPython(text, { settings: { mode } }));
  const times = results.map(({ timing }) => timing?.medianUs);
  const failed = results.find(({ timing, output }) => !timing || output.verdict === 'mismatch');
  if (failed) console.error(`${text}\n${failed.message}\n${bench.log}`);
  const isWithin = !failed && times.some((us) => isNear(us, tracedUs));
  const reason = failed || isWithin ? undefined : reasonFor(tracedUs, traced, results);
  return [
    tracedUs,
    ...times.map((us) => us ?? 'failed'),
    [...new Set(results.map(({ output }) => output.verdict))].join(', '),
    isWithin ? 'yes' : `no: ${reason ?? 'no reason found'}`,
    verdict(isWithin || reason !== undefined),
  ];
}

main(async () => {
  const startMs = performance.now();
  const bench = new Bench({ memcheck: false, countWork: false });
  try {
    const path = process.argv[2] === undefined ? record(bench) : resolve(process.argv[2]);
    const trace = await (await openTraceSource({ path, isTrusted: true })).read(() => undefined);
    if (trace.whyNoWork !== undefined) throw new Error(trace.whyNoWork);
    const tables = new OperatorTables(trace);
    const { rows, gpu } = tables.of(0);
    const lines = [];
    for (const row of rows.slice(0, TOP_ROWS)) {
      const plan = tables.planOf(row);
      const names = [...tables.groupOf(row).work.values()].map((slice) => nameOf(trace, slice));
      const traced = names.filter((name) => !/^Mem(?:set|cpy)/.test(name)).map(functionName);
      const figures =
        plan.kind === 'file'
          ? await measure(bench, plan.text, row, traced)
          : [row.gpuUs / row.calls, '', '', '', `no benchmark: ${row.noLimit ?? plan.kind}`, verdict(false)];
      const line = [`${shortName(row.name)} ${withoutRepeats(row.shapes)}`, ...figures];
      // A run that is cut short still leaves what it has measured.
      console.error(line.join(' | '));
      lines.push(line);
    }
    printTable(
      `Generated benchmarks against the trace from ${gpu ?? 'an unnamed GPU'}, in µs a call`,
      ['Operator', 'Traced', 'Hot', 'Cold', 'Output', `Within ${100 * ALLOWED_SHARE}%`, 'Target'],
      lines,
    );
    console.log(`\nThis took ${((performance.now() - startMs) / 1000).toFixed(0)} s.`);
    return exitStatus();
  } finally {
    await bench.dispose();
  }
});
