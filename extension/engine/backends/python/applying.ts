// Writes a tuning's winners into a Triton kernel's autotuner, its launch, or else its annotation.
import { isDeepStrictEqual } from 'node:util';
import { assignmentsOf, parsePythonOverride } from '../../../core/python/annotation';
import { piecesOf, readLines } from '../../../core/python/lines';
import type { Observation } from '../../../core/protocol/runner';
import { problemOf } from '../../../core/result/failure';
import { LineIndex } from '../../../core/source/positions';
import { assignmentsAt, partsOf } from '../../../core/sweep/pointValues';
import { annotationEdits, asWritten } from '../../../core/tuning/applying/annotationEdits';
import {
  cannotWrite,
  editedTexts,
  editsOrByHand,
  lineAt,
  type FileEdit,
  type Winner,
} from '../../../core/tuning/applying/edits';
import {
  autotunerEdits,
  configsText,
  hasOneConfig,
  hookOf,
  indentStep,
  keyNamesOf,
  keyTellingApart,
  newAutotuner,
  writtenTensors,
  type Config,
} from '../../../core/tuning/applying/tritonConfigs';
import {
  editsAtSite,
  sitesIn,
  withoutArguments,
  type Site,
} from '../../../core/tuning/applying/tritonLaunches';
import { tritonAxesFor } from '../../../core/tuning/proposing/tritonAxes';
import {
  LAUNCH_OPTIONS,
  META,
  readTritonSource,
  valuesOfConfig,
  type Autotuner,
} from '../../../core/tuning/proposing/tritonSource';
import { readText } from '../../system/files';
import type { PrepareRequest } from '../prepared';
import type { PythonBenchmark } from './benchmark';
import { withPythonLaunch } from './finding';
import { observeLaunch } from './observing';
import { findCallers } from './offers';
import { readPythonSource } from './source';

/** The Python text of values, by axis name. */
type Values = ReadonlyMap<string, string>;

/** The most launches that are changed on trial, to find the one that the benchmark reaches. */
const MAX_SITES = 4;
/** What `triton.Config` takes for an option that it is not given. */
const CONFIG_DEFAULTS = new Map([
  ['num_ctas', '1'],
  ['maxnreg', 'None'],
]);

function spelled({ case: target, overrides = [] }: PythonBenchmark, at: Winner['values']): Values {
  const texts = new Map([
    ...assignmentsOf(target).map(({ name, text }) => [name, text] as const),
    ...overrides.map(parsePythonOverride).map(({ name, value }) => [name, value] as const),
  ]);
  const swept = Object.keys(at).map((name) => `${name} = ${texts.get(name) ?? ''}`);
  return new Map(assignmentsAt(at, swept).map(partsOf));
}

const assignments = (values: Values): string[] => [...values].map((parts) => parts.join(' = '));

const metaOf = (values: Values): Config =>
  new Map(
    [...values].flatMap(([name, text]) => (name.startsWith(META) ? [[name.slice(META.length), text]] : [])),
  );

/** The benchmark at a size, with these values. Undefined if a `where` drops that point. */
async function pointAt(
  benchmark: PythonBenchmark,
  { problem, values }: Winner,
  request: PrepareRequest,
): Promise<PythonBenchmark | undefined> {
  const at = { ...problem, ...values };
  const others = (benchmark.overrides ?? []).filter((text) => !(parsePythonOverride(text).name in values));
  const overrides = [...others, ...assignments(spelled(benchmark, values))];
  // The point is found by its values, because a size's axis may stand inside an expression.
  const points = await { ...benchmark, overrides }.listPoints(request);
  const point = points.find((each) => Object.entries(each.at).every(([name, value]) => at[name] === value));
  return point?.benchmark as PythonBenchmark | undefined;
}

/** Launches the kernel at a winner's size and with its values. */
async function observeWinner(
  benchmark: PythonBenchmark,
  winner: Winner,
  request: PrepareRequest,
): Promise<Observation> {
  const point = await pointAt(benchmark, winner, request);
  if (!point) throw cannotWrite('The winner is no longer among the points of the annotation.');
  // The configurations that the winner's values make equal are compiled once.
  return observeLaunch(point, request, Infinity);
}

/** An autotuner tries every configuration at every size and checks no output, so each must be allowed there. */
async function requireValidAtAllSizes(
  benchmark: PythonBenchmark,
  winners: readonly Winner[],
  request: PrepareRequest,
): Promise<void> {
  for (const { values } of winners)
    for (const { problem } of winners)
      if (!(await pointAt(benchmark, { problem, values }, request)))
        throw cannotWrite(
          "A `where` rules out one size's winner for another size, where an autotuner would try it too.",
        );
}

/** The launches in the kernel's file and in the files that call it. */
async function findSites(benchmark: PythonBenchmark, request: PrepareRequest): Promise<Site[]> {
  const { source, kernel, capture, inference } = benchmark;
  const { wrapperFiles, programs } = await findCallers(benchmark, request);
  const seen = (capture ?? inference)?.site?.file ?? [];
  const others = new Set([...wrapperFiles, ...programs.map(({ file }) => file), seen].flat());
  others.delete(source.file);
  return [
    ...sitesIn({ path: source.file, text: source.text }, source.index.lines, kernel.name),
    ...[...others].flatMap((path) => {
      const text = readText(path, source.unsaved);
      return text.includes(kernel.name) ? sitesIn({ path, text }, readLines(text).lines, kernel.name) : [];
    }),
  ];
}

/** The annotation's own launch, if that is `kernel[grid](...)`. */
function annotatedSites({ source, kernel, case: target }: PythonBenchmark): Site[] {
  const { start = 0, end = 0 } = target.launch ?? {};
  const code = source.text
    .slice(start, end)
    .replace(/(?<=\n)[ \t]*#[# \t]*(?:@bench(?:\[[^\]]*\])?)?/g, (marker) => ' '.repeat(marker.length));
  const tokens = [...piecesOf(code, start)].filter(({ text }) => text !== '\n' && !text.startsWith('#'));
  const line = { start, end, indent: 0, tokens, code: '', comments: [] };
  return sitesIn({ path: source.file, text: source.text }, [line], kernel.name);
}

/** The arguments that an autotuner's key can have, and the tensors. */
function argumentsOf(
  { kernel }: Observation,
  tuned: readonly string[],
): { numbers: Map<string, string>; tensors: string[] } {
  const all = kernel?.arguments ?? [];
  const constexprs = Object.entries(kernel?.configuration ?? {}).filter(
    ([name]) => !LAUNCH_OPTIONS.includes(name) && !tuned.includes(name),
  );
  return {
    numbers: new Map([
      ...all.flatMap(({ name, type, value }) => (type === 'int' ? [[name, value] as const] : [])),
      ...constexprs.map(([name, value]) => [name, String(value)] as const),
    ]),
    tensors: all.flatMap(({ name, type }) => (type.startsWith('torch.') ? name : [])),
  };
}

function keyFor(
  configs: readonly Config[],
  observed: readonly Observation[],
  kept: readonly string[],
): string[] {
  const tuned = [...(configs[0]?.keys() ?? [])];
  // Triton adds the tensors' types to every key.
  const sizes = observed.map((each) =>
    new Map(argumentsOf(each, tuned).numbers).set(
      '',
      JSON.stringify(each.kernel?.arguments.map(({ type }) => type)),
    ),
  );
  const key = keyTellingApart(
    sizes,
    configs.map((config) => JSON.stringify([...config])),
    ['', ...kept],
  );
  if (!key)
    throw cannotWrite(
      'No argument of the kernel tells the sizes apart, so an autotuner cannot choose by size.',
    );
  return key.slice(1);
}

function requireTriton({ source }: PythonBenchmark): void {
  if (!source.index.lines.some(({ code }) => /^import (?:.* , )?triton(?: \. \w+)*(?: ,|$)/.test(code)))
    throw cannotWrite('The file does not import `triton`, which `triton.Config` needs.');
}

const distinctCount = (configs: readonly Config[]): number =>
  new Set(configs.map((config) => JSON.stringify([...config]))).size;

/** Replaces an autotuner's configurations. Undefined if the launch passes a tuned value, which they cannot set. */
async function intoAutotuner(
  benchmark: PythonBenchmark,
  autotuner: Autotuner,
  winners: readonly Winner[],
  request: PrepareRequest,
): Promise<FileEdit[] | undefined> {
  const { source, kernel } = benchmark;
  const observed: Observation[] = [];
  const configs: Config[] = [];
  for (const winner of winners) {
    const own = metaOf(spelled(benchmark, winner.values));
    const observation = await observeWinner(benchmark, winner, request);
    const chosen = valuesOfConfig(observation.choices[kernel.name] ?? '');
    if ([...own.keys()].some((name) => !chosen.has(name))) return undefined;
    const isConstexpr = (name: string): boolean => kernel.parameters.some((each) => each.name === name);
    const kept = [...chosen].filter(
      ([name, text]) =>
        (LAUNCH_OPTIONS.includes(name) || isConstexpr(name)) && CONFIG_DEFAULTS.get(name) !== text,
    );
    const config = new Map([...kept, ...own]);
    const unwritable = kept.find(
      ([name, text]) => !own.has(name) && !/^(?:-?[\d.]+|True|False|None)$/.test(text),
    );
    if (unwritable) throw cannotWrite(`The autotuner's value of ${unwritable[0]} is not a number.`);
    observed.push(observation);
    configs.push(config);
  }
  requireTriton(benchmark);
  const file = { path: source.file, text: source.text };
  const kept = keyNamesOf(autotuner) ?? [];
  const choosesNow = distinctCount(configs) > 1 && hasOneConfig(autotuner);
  const written =
    choosesNow && observed[0]
      ? writtenTensors(readTritonSource(source.index, kernel), argumentsOf(observed[0], []).tensors)
      : [];
  const { indent } = lineAt(source.text, autotuner.configs.start);
  const text = configsText(
    configs,
    indent,
    indentStep(source.text),
    hookOf(autotuner, file, source.index.lines),
  );
  return autotunerEdits(file, autotuner, text, keyFor(configs, observed, kept).slice(kept.length), written);
}

/** Gives a kernel an autotuner, and takes the values that it sets out of every launch. */
async function withNewAutotuner(
  benchmark: PythonBenchmark,
  winners: readonly Winner[],
  request: PrepareRequest,
): Promise<FileEdit[]> {
  const { source, kernel } = benchmark;
  requireTriton(benchmark);
  const observed: Observation[] = [];
  for (const winner of winners) observed.push(await observeWinner(benchmark, winner, request));
  // A configuration always sets the warps and the stages, so it must have those that were measured.
  const configs = winners.map(({ values }, i) => {
    const options = Object.entries(observed[i]?.kernel?.configuration ?? {}).filter(([name]) =>
      LAUNCH_OPTIONS.includes(name),
    );
    return new Map([
      ...options.map(([name, value]) => [name, String(value)] as const),
      ...metaOf(spelled(benchmark, values)),
    ]);
  });
  const names = [...(configs[0]?.keys() ?? [])];
  const written = readTritonSource(source.index, kernel);
  const free = tritonAxesFor(written, [], observed[0]?.kernel?.configuration ?? {}, new Set());
  const isGridFixed = observed.some(({ fixedGrid }) => fixedGrid.length > 0);
  const bound = names.find(
    (name) =>
      !LAUNCH_OPTIONS.includes(name) &&
      !free.some((axis) => axis.name === name && !(axis.needsGrid && isGridFixed)),
  );
  if (bound !== undefined)
    throw cannotWrite(
      `The best values differ by size, and one size's ${bound} may be wrong for another, so an autotuner must not choose it.`,
    );
  const annotated = source.kernels
    .flatMap((each) => source.benchmarksOf(each))
    .flatMap((each) => annotatedSites({ ...each, kernel }));
  const sites = [
    ...(await findSites(benchmark, request)),
    ...new Map(annotated.map((site) => [site.line.start, site])).values(),
  ];
  const removals = sites.map((site) => withoutArguments(site, kernel, names));
  if (sites.length === 0 || removals.includes(undefined))
    throw cannotWrite(
      'The best values differ by size, and not every launch of the kernel can leave them to an autotuner.',
    );
  const tensors = observed[0] ? argumentsOf(observed[0], names).tensors : [];
  const restored = writtenTensors(written, tensors);
  const added = newAutotuner(
    { path: source.file, text: source.text },
    kernel.start,
    configs,
    keyFor(configs, observed, []),
    restored,
  );
  return [added, ...removals.flatMap((edits) => edits ?? [])];
}

/** Writes the values where the kernel's launch sets them. Undefined if that is not safe. */
async function intoLaunch(
  benchmark: PythonBenchmark,
  winner: Winner,
  request: PrepareRequest,
): Promise<FileEdit[] | undefined> {
  const { kernel, capture, inference } = benchmark;
  const config = metaOf(spelled(benchmark, winner.values));
  const [annotated] = annotatedSites(benchmark);
  // The annotation's own launch says nothing about the grid or the other values of a launch in the code.
  if (annotated) return editsAtSite(annotated, kernel, config);
  const seen = (capture ?? inference)?.site;
  const isSeen = ({ file, line }: Site): boolean => {
    const { line: first, endLine } = new LineIndex(file.text).rangeOf(line);
    return file.path === seen?.file && first <= seen.line && seen.line <= endLine;
  };
  const all = await findSites(benchmark, request);
  const candidates = all.some(isSeen) ? all.filter(isSeen) : capture ? [] : all.slice(0, MAX_SITES);
  if (candidates.length === 0) return undefined;
  const { fixedGrid, kernel: tuned } = await observeWinner(benchmark, winner, request);
  for (const site of candidates) {
    const edits = editsAtSite(site, kernel, config);
    if (!edits) continue;
    // A capture's command reads the files as they are saved, so it cannot try the edits.
    if (capture)
      return fixedGrid.length === 0 || edits.every(({ start }) => start > site.line.start)
        ? edits
        : undefined;
    const after = await launchAfter(edits, benchmark, winner, request);
    if (after && isDeepStrictEqual([after.configuration, after.grid], [tuned?.configuration, tuned?.grid]))
      return edits;
  }
  return undefined;
}

/** How the edited code launches the kernel at a winner's size, without the tuning's values. Undefined if it fails. */
async function launchAfter(
  edits: readonly FileEdit[],
  benchmark: PythonBenchmark,
  { problem, values }: Winner,
  request: PrepareRequest,
): Promise<Observation['kernel']> {
  const { source, origin, capture } = benchmark;
  const unsaved = new Map([...source.unsaved, [source.file, source.text]]);
  for (const [file, text] of editedTexts(edits, (path) => readText(path, unsaved))) unsaved.set(file, text);
  const edited = asWritten(benchmark, readPythonSource(source.file, unsaved));
  const isKept = (name = ''): boolean => !(name in values || name === 'where');
  const target = {
    ...edited.case,
    statements: edited.case.statements.filter(({ names }) => isKept(names[0])),
  };
  const overrides = (benchmark.overrides ?? []).filter((text) => isKept(parsePythonOverride(text).name));
  try {
    const plain = await withPythonLaunch(
      { ...edited, case: target, overrides, origin, ...(capture && { capture }) },
      request,
    );
    return (await observeWinner(plain, { problem, values: {} }, request)).kernel;
  } catch (error) {
    if (problemOf(error).kind === 'cancelled') throw error;
    return undefined;
  }
}

async function codeEdits(
  benchmark: PythonBenchmark,
  winners: readonly Winner[],
  first: Winner,
  request: PrepareRequest,
): Promise<FileEdit[] | undefined> {
  const { source, kernel } = benchmark;
  const names = Object.keys(first.values);
  const fitsConfig = (name: string): boolean => name.startsWith(META) && name !== `${META}enable_fp_fusion`;
  const { autotuner, decorators } = readTritonSource(source.index, kernel);
  // The kernels that `torch.compile` generates have their own decorators, and their file is written anew.
  const isGenerated = decorators.some(({ code }) => code.includes('triton_heuristics'));
  if (kernel.language !== 'triton' || isGenerated || names.length === 0 || !names.every(fitsConfig))
    return undefined;

  const differ =
    new Set(winners.map(({ values }) => JSON.stringify(names.map((name) => values[name])))).size > 1;
  if (!autotuner && !differ) return intoLaunch(benchmark, first, request);
  if (differ) await requireValidAtAllSizes(benchmark, winners, request);
  const edits = await (autotuner
    ? intoAutotuner(benchmark, autotuner, winners, request)
    : withNewAutotuner(benchmark, winners, request));
  // A kept launch still has the arguments that a new autotuner takes over.
  const canTry = autotuner !== undefined || !benchmark.capture;
  if (edits && canTry && !(await launchAfter(edits, benchmark, first, request)))
    throw cannotWrite('The kernel does not launch with the winners as its `triton.Config` list.');
  return edits;
}

/**
 * The edits after which Benchmark runs the winner. `given` is the tuned benchmark, with its overrides. If the
 * values go into the annotation, those of the first winner are written, whose size Benchmark runs.
 */
export function pythonEditsFor(
  given: PythonBenchmark,
  winners: readonly Winner[],
  request: PrepareRequest,
): Promise<FileEdit[]> {
  return editsOrByHand(winners, async (first) => {
    const benchmark = await withPythonLaunch(given, request);
    const written = asWritten(benchmark);
    if (written.case.launch && !benchmark.case.launch)
      throw cannotWrite('The launch that was tuned is not the one in the annotation.');
    const values = spelled(benchmark, first.values);
    const inCode = await codeEdits(benchmark, winners, first, request);
    // A value in the annotation overrides the code's.
    const assigned = new Set(written.assignments().map(({ name }) => name));
    const kept = new Map([...values].filter(([name]) => !inCode || assigned.has(name)));
    // A `meta.NAME` also applies to a launch that is found again.
    const needsLaunch = [...kept.keys()].some((name) => !name.startsWith(META) && !assigned.has(name));
    const found = needsLaunch ? benchmark.inference?.annotation : undefined;
    return [...(inCode ?? []), ...annotationEdits(written, assignments(kept), found)];
  });
}
