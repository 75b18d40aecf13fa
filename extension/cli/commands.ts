import { writeDocument } from '../core/result/document';
import { cancelled, Failure, problemOf } from '../core/result/failure';
import { TOOLS, type Result } from '../core/result/result';
import { wordResult } from '../core/result/wording';
import { lineOf, ownerOf, remember, type Benchmark, type Source } from '../engine';
import { readAgainst, revisionIn } from './against';
import { BAD_INPUT, FINDING, INTERRUPTED, lowestOf, MACHINE_LACKS, statusOfResults } from './exitStatus';
import { percentOf, settingsOf } from './options';
import { print, printAside, showProgress } from './output';
import { printDiagnostic, printSetup, printSummary, printWaits, shortPath, table } from './printing';
import { withReportIn } from './reports';
import { printResult } from './resultText';
import type { Unreadable } from './search';
import { listed, readSources, selectBenchmarks, type Selection } from './selection';
import { withEngine } from './terminal';
import { findVanished, type Vanished } from './vanished';

export type Options = Selection & Readonly<Record<string, unknown>>;

export function list(paths: readonly string[], { json }: Options): number {
  const { sources, unreadable } = readSources(paths);
  const kernels = sources.flatMap((source) =>
    source.kernels.map((kernel) => {
      const benchmarks = source.benchmarksOf(kernel);
      const cases = benchmarks.map((benchmark) => benchmark.case);
      return {
        name: kernel.name,
        qualifiedName: kernel.qualifiedName,
        file: source.file,
        line: lineOf({ source, kernel }),
        language: benchmarks[0]?.language,
        annotated: cases.some(({ launch, errors }) => launch ?? errors.length > 0),
        cases: cases.flatMap(({ name }) => name ?? []),
      };
    }),
  );
  const rows = kernels.map(({ qualifiedName, file, line, annotated, cases }) => [
    qualifiedName,
    `${shortPath(file)}:${line}`,
    cases.length > 0 ? `cases: ${cases.join(', ')}` : annotated ? 'annotated' : 'no annotation',
  ]);
  print(json ? writeDocument({ kernels, ...listed(unreadable) }) : table(rows) || 'No kernel was found.\n');
  return unreadable.length > 0 ? BAD_INPUT : 0;
}

/** Serves `run`, `profile` and `inspect`. */
export async function run(paths: readonly string[], options: Options, inspectOnly: boolean): Promise<number> {
  const { sources, roots, unreadable } = readSources(paths);
  for (const source of sources) {
    for (const stray of source.strayAnnotations()) printAside(`${printDiagnostic(stray)}\n`);
  }
  const benchmarks = selectBenchmarks(sources, options);
  const revision = typeof options.against === 'string' ? revisionIn(options.against) : undefined;
  const old = revision === undefined ? undefined : await findVanished(revision, { sources, roots }, options);
  const unlisted = old?.unreadable ?? [];
  for (const { message } of unlisted) printAside(`error: ${message} Any kernels there are not compared.\n`);
  const leftOut = { ...listed([...unreadable, ...unlisted]), vanished: old?.vanished };
  return runEach(benchmarks, options, inspectOnly, leftOut);
}

/** The kernels that have no result, though the paths ask for them. */
interface LeftOut {
  readonly unreadable?: readonly Unreadable[];
  readonly vanished?: readonly Vanished[] | undefined;
}

export async function runEach(
  benchmarks: readonly Benchmark[],
  options: Options,
  inspectOnly: boolean,
  leftOut: LeftOut = {},
): Promise<number> {
  const settings = settingsOf(options);
  const tools = TOOLS.filter((tool) => tool !== 'memcheck' && options[tool]);
  const { against, failOnSlower, pin } = options;
  const percent = typeof failOnSlower === 'string' ? percentOf(failOnSlower) : undefined;
  if (percent !== undefined && against === undefined)
    throw new Failure('input', '--fail-on-slower needs a baseline.', 'Give --against too.');
  if (pin && !options.history)
    throw new Failure('input', 'A result that is not kept cannot be pinned.', 'Leave out --no-history.');
  const baselines = typeof against === 'string' ? benchmarks.map(readAgainst(against, options.set)) : [];
  const folder = process.cwd();
  const filter = typeof options.filter === 'string' ? options.filter : '';
  const fingerprinters = new Map<Source, ReturnType<Source['fingerprinter']>>();
  const fingerprintOf = ({ source, kernel }: Benchmark): string => {
    const ofKernel = remember(fingerprinters, source, () => source.fingerprinter(settings, folder));
    return ofKernel(source.kernels.find(({ start }) => start === kernel.start) ?? kernel);
  };
  return withEngine(async (engine, signal) => {
    const results: Result[] = [];
    if (settings.historyLimitMib !== undefined)
      engine.history.limitOnly(benchmarks.map(({ source }) => source.file));
    for (const [i, benchmark] of benchmarks.entries()) {
      // After an interrupt, JSON still lists the other kernels as cancelled, or a gate would call them new.
      if (signal.aborted && !options.json) break;
      let answer = '';
      const ran = await engine.run({
        benchmark,
        settings,
        tools,
        inspectOnly,
        signal,
        recordTrace: options.trace === true,
        profile: options.profile === true,
        folder,
        baseline: baselines[i],
        fingerprint: options.history && !signal.aborted ? fingerprintOf(benchmark) : undefined,
        onUpdate: (update) => (answer = update.timing ? wordResult(update).brief : ''),
        onProgress: (stage, code) =>
          showProgress(`${benchmark.kernel.name}: ${answer || `${stage}…`}`, answer ? undefined : code),
      });
      showProgress('');
      const result = typeof options.output === 'string' ? withReportIn(options.output, ran, results) : ran;
      results.push(result);
      if (pin && !signal.aborted)
        await engine.history.pin(ownerOf(benchmark), result.history?.id ?? '').catch((error: unknown) => {
          printAside(`warning: ${result.kernel} was not pinned. ${problemOf(error).cause}\n`);
        });
      if (!options.json) print(printResult(result, { isVerbose: options.verbose === true, filter }));
    }
    if (options.json) print(writeDocument({ results, ...leftOut }));
    else if (results.length > 1) print(printSummary(results));
    const { unreadable, vanished = [] } = leftOut;
    for (const { kernel, case: name, file } of vanished)
      printAside(
        `${kernel}${name === undefined ? '' : ` [${name}]`} of ${shortPath(file)} is gone, so it was not compared.\n`,
      );
    return lowestOf([
      statusOfResults(results, percent),
      percent !== undefined && vanished.length > 0 ? FINDING : 0,
      unreadable ? BAD_INPUT : 0,
      signal.aborted ? INTERRUPTED : 0,
    ]);
  });
}

export async function doctor(options: Options): Promise<number> {
  const settings = settingsOf(options);
  return withEngine(async (engine, signal) => {
    const asking = { settings, signal, onProgress: showProgress };
    const tools = await engine.examineSetup(asking);
    const waits = options.measure ? await engine.measureAccuracy(asking) : [];
    showProgress('');
    if (signal.aborted) throw cancelled();
    const items = [...tools, ...waits];
    const ready = items.every(({ status }) => status !== 'missing');
    print(options.json ? writeDocument({ ready, items }) : printSetup(tools) + printWaits(waits));
    return ready ? 0 : MACHINE_LACKS;
  });
}
