import { sweepPieces } from '../core/result/document';
import { Failure, problemOf } from '../core/result/failure';
import { listWords } from '../core/result/format';
import type { Settings } from '../core/settings';
import { notesOf } from '../core/sweep/notes';
import { isSound, timeUs } from '../core/sweep/points';
import { asAxis } from '../core/sweep/suggestions';
import { MAX_POINTS, type Sweep } from '../core/sweep/sweep';
import { pointRows } from '../core/sweep/table';
import { bestRows, wordSweep } from '../core/sweep/wording';
import { writeByHand } from '../core/tuning/applying/edits';
import { canApply, winnersOf } from '../core/tuning/wording';
import { lineOf, readSource, saveEdits, type Benchmark, type Engine } from '../engine';
import type { Options } from './commands';
import { FINDING, INTERRUPTED, lowestOf, statusOfProblem, statusOfResults } from './exitStatus';
import { isCount, numberOf, settingsOf } from './options';
import { printAside, printInTurn, showProgress } from './output';
import { printDiagnostic, table } from './printing';
import { readSources, selectBenchmarks } from './selection';
import { withEngine } from './terminal';

export type TuneOptions = Options &
  Readonly<Partial<Record<'evaluations' | 'seconds' | 'seed', string> & Record<'apply' | 'fresh', boolean>>>;

const LISTED_POINTS = 8;

/** Among several, the only one with axes is meant. */
function onlyBenchmark(all: readonly Benchmark[]): Benchmark {
  const withAxes = all.filter((benchmark) => benchmark.hasAxes());
  const [only, another] = withAxes.length === 1 ? withAxes : all;
  if (only && !another) return only;
  const names = all.map(
    ({ kernel, case: { name } }) => `--kernel ${kernel.name}${name === undefined ? '' : ` --case ${name}`}`,
  );
  throw new Failure(
    'input',
    'One kernel and case is tuned at a time.',
    `Choose from: ${[...new Set(names)].slice(0, 30).join(', ')}.`,
  );
}

/** The winners, the fastest others and the starts. */
function printTuning(sweep: Sweep): string {
  const { title, headline } = wordSweep(sweep);
  const { leads = [], proposed = [] } = sweep.tuning ?? {};
  const marked = leads
    .flatMap(({ leader = -1, start }) => [leader, start])
    .flatMap((index) => sweep.results[index] ?? []);
  const byTime = sweep.results.toSorted((a, b) => (timeUs(a) ?? Infinity) - (timeUs(b) ?? Infinity) || 0);
  const shown = new Set([...marked, ...byTime.slice(0, LISTED_POINTS)]);
  const listed =
    leads.length > 1
      ? bestRows(sweep)
      : pointRows({ ...sweep, results: byTime.filter((each) => shown.has(each)) });
  const notes = notesOf(
    { ...sweep, results: [...shown].filter((each) => marked.includes(each) || !isSound(each)) },
    printDiagnostic,
  );
  return [
    `${title}\n`,
    proposed.map((axis) => `  proposed: ${axis}\n`).join(''),
    listed.rows.length > 0 && table([listed.header, ...listed.rows], '  '),
    notes.map((note) => `  ${note}\n`).join(''),
    `${headline}\n`,
  ]
    .filter(Boolean)
    .join('\n');
}

function fingerprintOf({ source, kernel }: Pick<Benchmark, 'source' | 'kernel'>, settings: Settings): string {
  return source.fingerprinter(settings, process.cwd())(kernel);
}

/** The files may have been edited while the search ran. */
async function apply(
  engine: Engine,
  benchmark: Benchmark,
  sweep: Sweep,
  { settings, fingerprint }: { settings: Settings; fingerprint: string },
): Promise<string[]> {
  const source = readSource(benchmark.source.file);
  const kernel = source.kernels.find((each) => lineOf({ source, kernel: each }) === lineOf(benchmark));
  if (
    source.text !== benchmark.source.text ||
    !kernel ||
    fingerprintOf({ source, kernel }, settings) !== fingerprint
  )
    throw writeByHand('The code has changed since the tuning began.', winnersOf(sweep));
  return saveEdits(await engine.editsForTuning(benchmark, sweep, { settings, folder: process.cwd() }), sweep);
}

export async function tune(path: string, options: TuneOptions): Promise<number> {
  const settings = settingsOf(options);
  const optional = (
    name: 'evaluations' | 'seconds' | 'seed',
    isValid: (value: number) => boolean,
    needs: string,
  ): number | undefined =>
    options[name] === undefined ? undefined : numberOf(name, options[name], isValid, needs);
  const budget = {
    evaluations: optional(
      'evaluations',
      (count) => isCount(count) && count <= MAX_POINTS,
      `a whole number from 1 to ${MAX_POINTS}`,
    ),
    seconds: optional('seconds', (seconds) => seconds > 0, 'a number above 0'),
  };
  const seed = optional('seed', (value) => isCount(value + 1) && value < 2 ** 31, 'a whole number from 0');
  const benchmark = onlyBenchmark(
    selectBenchmarks(readSources([path]).sources, { ...options, set: options.set?.map(asAxis) ?? [] }),
  );
  const fingerprint = fingerprintOf(benchmark, settings);

  return withEngine(async (engine, signal) => {
    const sweep = await engine.tune({
      ...{ benchmark, settings, signal, budget, seed, isFresh: options.fresh, folder: process.cwd() },
      onUpdate: (_sweep, _changed, progress, code) => showProgress(progress, code),
    });
    const winners = winnersOf(sweep);
    const statuses = [
      sweep.problem ? statusOfProblem(sweep.problem) : 0,
      signal.aborted ? INTERRUPTED : 0,
      // A winner whose check could not run fails as it would in `run`.
      statusOfResults(winners.flatMap(({ result }) => sweep.results[result] ?? [])),
      sweep.state === 'finished' && winners.length !== sweep.tuning?.leads.length ? FINDING : 0,
    ];
    let applied: string[] | undefined;
    try {
      if (options.apply)
        applied = canApply(sweep) ? await apply(engine, benchmark, sweep, { settings, fingerprint }) : [];
    } catch (error) {
      const problem = problemOf(error);
      printAside(`error: ${problem.cause} ${problem.remedy}\n`);
      statuses.push(statusOfProblem(problem));
    }
    const [best] = winners.toSorted((a, b) => (b.medianUs ?? 0) - (a.medianUs ?? 0));
    const written = applied?.length
      ? `The winner was written to ${listWords(applied)}.\n`
      : applied && 'Nothing was written.\n';
    const hint = !options.apply && canApply(sweep) ? 'Add --apply to write the winner back.\n' : '';
    for (const piece of options.json
      ? sweepPieces(sweep, { best, winners, applied })
      : [printTuning(sweep), written ?? hint])
      await printInTurn(piece);
    return lowestOf(statuses);
  });
}
