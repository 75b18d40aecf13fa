// Measures the verdicts of comparisons on this machine's GPU, in about three minutes. An argument
// replaces the count of 100, and a second one, `documents`, leaves out the rest. It exits 1 if a figure misses its target.
import { readFileSync } from 'node:fs';
import { compareResults } from '../../extension/core/compare/comparison';
import type { Baseline, Result } from '../../extension/core/result/result';
import { median } from '../../extension/core/statistics/quantiles';
import { main } from '../../scripts/project';
import { Bench, fixture } from '../support/bench';
import { exitStatus, printTable, runCli, timeOf, verdict } from './figures';

const COUNT = Number(process.argv[2] ?? 100);
const SAVES = 9;
const REFERENCE = fixture('reference.cu');
const TEXT = readFileSync(REFERENCE, 'utf8');
const UNCHANGED = [
  ['spin', 'us=100'],
  ['saxpy', 'n=1<<20'],
  ['transpose', 'n=4096'],
] as const;

type Verdict = Baseline['verdict'];

function alternated({ baseline, message }: Result): Verdict {
  if (!baseline?.times?.isAlternated) throw new Error(message + JSON.stringify(baseline));
  return baseline.verdict;
}

function row(name: string, verdicts: Verdict[], expected: 'same' | 'slower'): string[] {
  const count = (wanted: Verdict) => verdicts.filter((each) => each === wanted).length;
  const isMet =
    expected === 'same'
      ? count('faster') + count('slower') <= 0.01 * COUNT && count('same') >= 0.9 * COUNT
      : count('slower') >= 0.95 * COUNT;
  const cells = [
    name,
    ...(['faster', 'slower', 'same', 'unclear'] as const).map((each) => String(count(each))),
    verdict(isMet),
  ];
  console.error(cells.join(' '));
  return cells;
}

async function verdicts(bench: Bench): Promise<string[][]> {
  const rows = [];
  for (const [kernel, value] of UNCHANGED) {
    const options = { kernel, set: [value] };
    const { history } = await bench.run(REFERENCE, { ...options, fingerprint: '' });
    const repeat = async (text: string) => {
      const baseline = { kind: 'run', id: history!.id! } as const;
      const found: Verdict[] = [];
      while (found.length < COUNT)
        found.push(
          alternated(await bench.run(REFERENCE, { ...options, baseline, unsaved: { [REFERENCE]: text } })),
        );
      return found;
    };
    rows.push(row(`${kernel} ${value}, unchanged`, await repeat(TEXT), 'same'));
    if (kernel === 'spin')
      rows.push(
        row(`${kernel} ${value}, 2% slower`, await repeat(TEXT.replace('< ns)', '< ns + 2000)')), 'slower'),
      );
  }
  return rows;
}

/** Each process against the one before it, as `kernel-lens compare` does. */
function acrossProcesses(home: string): string[][] {
  const more = [
    '--no-history',
    '--set',
    'us=100',
    '--set',
    'n=1<<22',
    '--kernel',
    'spin',
    '--kernel',
    'saxpy',
  ];
  const runs = Array.from({ length: COUNT + 1 }, () => runCli(home, REFERENCE, ...more));
  return runs[0]!.map(({ kernel }, k) => {
    const found = runs
      .slice(1)
      .map((results, i) => compareResults({ older: runs[i]![k]!, newer: results[k] }).verdict);
    const timesUs = runs.map((results) => timeOf(results[k]!));
    console.log(`${kernel}, sorted: ${timesUs.toSorted((a, b) => a - b).join(' ')}`);
    return row(`${kernel}, unchanged, across processes`, found, 'same');
  });
}

async function saves(bench: Bench): Promise<void> {
  const times: number[] = [];
  for (let save = 0; save <= SAVES; save++) {
    // A line more moves the line information, so the binary is not cached.
    const file = bench.write('saved.cu', '\n'.repeat(save) + TEXT);
    const startMs = performance.now();
    let comparedMs: number | undefined;
    const result = await bench.run(file, {
      ...{ kernel: 'saxpy', fingerprint: '', baseline: { kind: 'latest' } },
      onUpdate: ({ baseline }) => (comparedMs ??= baseline && performance.now()),
    });
    if (save === 0)
      console.log(`\n# ${result.environment.gpu?.name}, driver ${result.environment.driverVersion}`);
    else if (alternated(result)) times.push(comparedMs! - startMs);
  }
  printTable(
    `From a save to its comparison, in ms over ${SAVES} saves`,
    ['Median', 'Slowest', 'Allowed', 'Target'],
    [[...[median(times), Math.max(...times), 300].map((ms) => ms.toFixed(0)), verdict(median(times) <= 300)]],
  );
}

main(async () => {
  const bench = new Bench({ memcheck: false });
  try {
    const header = ['Kernel', 'Faster', 'Slower', 'Same', 'Unclear', 'Target'];
    if (process.argv[3] !== 'documents') {
      await saves(bench);
      printTable(`${COUNT} comparisons in alternation`, header, await verdicts(bench));
    }
    // An idle worker would count as another process on the GPU.
    await bench.engine.dispose();
    printTable(
      `${COUNT} comparisons of two documents`,
      header,
      acrossProcesses(bench.environment.KERNEL_LENS_HOME!),
    );
    return exitStatus();
  } finally {
    await bench.dispose();
  }
});
