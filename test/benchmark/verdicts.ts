// Counts the output verdicts of right and wrong pairs on this machine's GPU, beside those of
// `torch.testing.assert_close`. It exits 1 if a count misses its target. Its arguments are:
// - `small` runs only the pairs that need no GPU, at small sizes.
// - `stand-in` does the same over test/stand-in, which `npm test` builds.
// - `float64` checks the Python pairs' own labels against float64, and does not run the product.
// - Any other word keeps the pairs whose file or kernel has it in its name.
import { basename } from 'node:path';
import type { Output } from '../../extension/core/result/output';
import { findPython } from '../../extension/engine/backends/python/interpreter';
import { main, ROOT } from '../../scripts/project';
import { Bench, warningKinds } from '../support/bench';
import { STAND_IN_SETTINGS, standInBench } from '../support/standIn';
import { exitStatus, printTable, verdict } from './figures';
import { overridesOf, VERDICT_CASES, type OutputType, type VerdictCase } from './verdicts/cases';
import { assertClose, clearestChange, errorsAgainstFloat64, type PlainRun } from './verdicts/plainPython';

const ARGUMENTS = process.argv.slice(2);
const IS_STAND_IN = ARGUMENTS.includes('stand-in');
const IS_SMALL = IS_STAND_IN || ARGUMENTS.includes('small');
const FILTERS = ARGUMENTS.filter((word) => !['small', 'stand-in', 'float64'].includes(word));
const PAIRS = VERDICT_CASES.filter(({ needsGpu }) => !(IS_SMALL && needsGpu)).filter(
  ({ file, kernel }) =>
    FILTERS.length === 0 || FILTERS.some((word) => `${basename(file)} ${kernel}`.includes(word)),
);
const PYTHON_PAIRS = PAIRS.filter(({ language }) => language === 'python');

const SETTINGS = { memcheck: false, countWork: false, budgetSeconds: 0.02 };
const VERDICTS = ['match', 'lower-precision', 'unchecked', 'mismatch', 'failed'] as const;
/** A mutation's error must be this many times that of its right pair. */
const LEAST_FACTOR = 4;

/** The defaults of `torch.testing.assert_close`, which wants integers and fp8 to be equal. */
const ASSERT_CLOSE: Record<OutputType, string[]> = {
  double: ['rtol=1e-7', 'atol=1e-7'],
  float: ['rtol=1.3e-6', 'atol=1e-5'],
  half: ['rtol=1e-3', 'atol=1e-5'],
  bf16: ['rtol=1.6e-2', 'atol=1e-5'],
  fp8: ['rtol=0', 'atol=0'],
  integer: ['rtol=0', 'atol=0'],
};

interface Outcome {
  readonly pair: VerdictCase;
  /** A pair that `failed` could not be run. `lower-precision` is a match with that warning where it is untrue. */
  readonly verdict: Output['verdict'] | 'lower-precision' | 'failed';
  readonly isCached: boolean;
  readonly message?: string;
}

async function outcomeOf(bench: Bench, pair: VerdictCase, tolerances: string[] = []): Promise<Outcome> {
  const set = [...overridesOf(pair, IS_SMALL), ...tolerances];
  const result = await bench.run(pair.file, { kernel: pair.kernel, set });
  const { output, reference, timing, message } = result;
  const hasRun = output.verdict === 'mismatch' || (timing !== undefined && !reference?.problem);
  const isCalledNarrower = output.precision !== undefined && !pair.isNarrower;
  return {
    pair,
    verdict: hasRun ? (isCalledNarrower ? 'lower-precision' : output.verdict) : 'failed',
    isCached: warningKinds(result).includes('cached-result'),
    message: reference?.problem ? JSON.stringify(reference.problem) : message,
  };
}

const isMiss = ({ pair, verdict, isCached }: Outcome) =>
  pair.isRight ? verdict !== 'match' || isCached : verdict !== 'mismatch';

function meetsTarget(outcomes: Outcome[], areRight: boolean): boolean {
  const count = (...wanted: Outcome['verdict'][]) =>
    outcomes.filter((each) => wanted.includes(each.verdict)).length;
  if (!areRight) return count('match', 'lower-precision', 'failed') === 0;
  const hasCached = outcomes.some(({ isCached }) => isCached);
  return count('match') >= 0.98 * outcomes.length && count('mismatch', 'failed') === 0 && !hasCached;
}

function rowsOf(judge: string, all: Outcome[], hasTarget: boolean): string[][] {
  return [true, false].map((areRight) => {
    const outcomes = all.filter(({ pair }) => pair.isRight === areRight);
    return [
      judge,
      `${outcomes.length} ${areRight ? 'right' : 'wrong'}`,
      ...VERDICTS.map((wanted) => String(outcomes.filter((each) => each.verdict === wanted).length)),
      String(outcomes.filter(({ isCached }) => isCached).length),
      hasTarget ? verdict(meetsTarget(outcomes, areRight)) : '',
    ];
  });
}

function printMisses(judge: string, outcomes: Outcome[]): void {
  const misses = outcomes.filter(isMiss);
  if (misses.length > 0) console.log(`\n## Misses of ${judge}\n`);
  for (const { pair, verdict, isCached, message } of misses) {
    const notes = `${isCached ? ', cached-result' : ''}${verdict === 'failed' ? ` (${message})` : ''}`;
    console.log(`- ${pair.isRight ? 'Right' : 'Wrong'}, but ${verdict}${notes}: ${pair.name}`);
  }
}

async function countVerdicts(bench: Bench, run: PlainRun): Promise<void> {
  const ours: Outcome[] = [];
  const theirs: Outcome[] = [];
  for (const pair of PAIRS) {
    const startMs = performance.now();
    const outcome = await outcomeOf(bench, pair);
    ours.push(outcome);
    console.error(`${pair.name}: ${outcome.verdict}, in ${(performance.now() - startMs).toFixed(0)} ms`);
    if (pair.outputType) theirs.push(await outcomeOf(bench, pair, ASSERT_CLOSE[pair.outputType]));
  }
  // The idle runners would hold the GPU's memory.
  await bench.engine.dispose();
  for (const [i, isClose] of assertClose(PYTHON_PAIRS, run).entries())
    theirs.push({ pair: PYTHON_PAIRS[i]!, verdict: isClose ? 'match' : 'mismatch', isCached: false });
  printTable(
    `Verdicts at ${IS_SMALL ? 'small' : 'full'} sizes`,
    ['Judge', 'Pairs', ...VERDICTS, 'cached-result', 'Target'],
    [...rowsOf('Kernel Lens', ours, true), ...rowsOf('assert_close', theirs, false)],
  );
  printMisses('Kernel Lens', ours);
  printMisses('assert_close', theirs);
}

function checkLabels(run: PlainRun): void {
  const errors = errorsAgainstFloat64(PYTHON_PAIRS, run);
  const rightRows: string[][] = [];
  const wrongRows: string[][] = [];
  let right = errors[0]!;
  for (const [i, pair] of PYTHON_PAIRS.entries()) {
    if (pair.isRight) {
      right = errors[i]!;
      const sides = (['call', 'reference'] as const).map((side) =>
        right.map((each) => each[side].mean.toExponential(1)).join(', '),
      );
      rightRows.push([pair.name, right.map((each) => each.rounding.toExponential(1)).join(', '), ...sides]);
    } else {
      const { measure, error, factor } = clearestChange(errors[i]!, right);
      const cells = [measure, error.toExponential(1), factor.toPrecision(2)];
      wrongRows.push([pair.name, ...cells, verdict(factor >= LEAST_FACTOR)]);
    }
  }
  printTable(
    'Right pairs: the mean relative error of each result against float64',
    ['Pair', 'One rounding', 'Call', 'Reference'],
    rightRows,
  );
  printTable(
    'Wrong pairs: the clearest relative error against float64',
    ['Pair', 'Measure', 'Error', 'Times that of the right pair', 'Target'],
    wrongRows,
  );
}

main(async () => {
  const bench = IS_STAND_IN ? standInBench(SETTINGS) : new Bench(SETTINGS);
  try {
    const { environment } = bench;
    const python = findPython(IS_STAND_IN ? STAND_IN_SETTINGS : { pythonPath: '' }, ROOT, environment);
    const run = { python, environment, isSmall: IS_SMALL };
    if (ARGUMENTS.includes('float64')) checkLabels(run);
    else await countVerdicts(bench, run);
    return exitStatus();
  } finally {
    await bench.dispose();
  }
});
