// Writes a tuning's winner into a CUDA kernel's macros and constants, or else into its annotation.
import { sep } from 'node:path';
import { isDeepStrictEqual } from 'node:util';
import { applyOverrides } from '../../../core/launch/annotation';
import { DEFINE, isVariable } from '../../../core/launch/names';
import { isCall } from '../../../core/launch/statements';
import { spell } from '../../../core/source/tokens';
import { nameAxes } from '../../../core/sweep/axes';
import { assignmentsAt, hasAxis, itemsOf, partsOf, withValueFirst } from '../../../core/sweep/pointValues';
import { annotationEdits, asWritten } from '../../../core/tuning/applying/annotationEdits';
import {
  cannotWrite,
  editedTexts,
  editsOrByHand,
  type FileEdit,
  type Winner,
} from '../../../core/tuning/applying/edits';
import {
  literalEdit,
  literalOf,
  localLiteral,
  servesOtherKernel,
  type Literal,
} from '../../../core/tuning/applying/sourceEdits';
import { reachedBy } from '../../../core/tuning/proposing/cudaAxes';
import { shapeOf } from '../../../core/tuning/proposing/launchLiterals';
import { LaunchTerms } from '../../../core/tuning/proposing/launchTerms';
import { Program, type Constant } from '../../../core/tuning/proposing/program';
import { rootOf } from '../../system/workspace';
import type { PrepareRequest } from '../prepared';
import type { CudaBenchmark } from './benchmark';
import { CudaBuildContext } from './buildContext';
import { inferredWith } from './tunableLaunch';
import { findInProgram, type KernelInProgram } from './tuningAxes';

/** A header that more files include is taken to be shared with other kernels. */
const MAX_INCLUDERS = 8;

/** The texts of values, by name. */
type Values = ReadonlyMap<string, string>;

/** The winner's values for the axes that are variables, and the edits for those that stand in the launch. */
function readWinner(
  benchmark: CudaBenchmark,
  winner: Winner,
): { values: Map<string, string>; inLaunch: FileEdit[] } {
  const { source, kernel, case: target } = benchmark;
  const axes = [...nameAxes(kernel, target)];
  const values = new Map<string, string>();
  const inLaunch: FileEdit[] = [];
  for (const [name, value] of Object.entries(winner.values)) {
    const [axis, named] = axes.find(([, each]) => each.name === name) ?? [];
    const text = benchmark.variables().get(name);
    const whole = named?.isVariable === false ? spell(axis?.tokens ?? []) : text;
    const [, spelling] = partsOf(assignmentsAt({ [name]: value }, [`${name} = ${whole ?? ''}`]).join());
    if (!axis || named?.isVariable) values.set(name, spelling);
    else if (source.text.startsWith('sweep', axis.start))
      inLaunch.push({
        file: source.file,
        start: axis.start,
        end: axis.end,
        text: withValueFirst(whole ?? '', spelling),
      });
    else throw cannotWrite(`The axis ${name} is not in the annotation.`);
  }
  return { values, inLaunch };
}

/**
 * The edits that write values into the annotation's launch, where `withTunableLaunch` put variables in place of
 * its literals. Those variables are taken out of `values`.
 */
function takeLiterals(
  benchmark: CudaBenchmark,
  written: CudaBenchmark,
  values: Map<string, string>,
): FileEdit[] {
  const { launch } = benchmark.case;
  const added = [...benchmark.variables()].filter(([name]) => !written.takesOverride(name));
  const literals = new Map(
    added.map(([name, text]) => [name, values.get(name) ?? itemsOf(text)?.[0] ?? text]),
  );
  for (const [name] of added) values.delete(name);
  return (!launch || isCall(launch) ? [] : shapeOf(launch))
    .filter(({ tokens }) => tokens.some(({ text }) => literals.has(text)))
    .map(({ start, end, tokens }) => {
      const text = spell(tokens.map((token) => ({ ...token, text: literals.get(token.text) ?? token.text })));
      return {
        file: written.source.file,
        start,
        end,
        text: text.replace(/(?<=\+ )(\d+) - 1(?=\))/, (_, size) => String(size - 1)),
      };
    });
}

/** The programs of the workspace that have a file, the kernel's own first. Undefined if they are too many. */
async function programsWith(
  file: string,
  { source }: CudaBenchmark,
  { unit, program }: KernelInProgram,
  request: PrepareRequest,
): Promise<Program[] | undefined> {
  const context = await CudaBuildContext.of(request);
  const programs = [program];
  for (const includer of context.translationUnitsAround(source).including(file)) {
    if (includer === unit) continue;
    const expansion = programs.length < MAX_INCLUDERS ? includer.expand(context.target.arch) : undefined;
    if (!expansion) return undefined;
    programs.push(new Program(expansion));
  }
  return programs;
}

/** Whether the user's program does with the constant's new value what was tuned, and nothing else changes. */
async function isSafeToChange(
  constant: Constant,
  { file }: Literal,
  benchmark: CudaBenchmark,
  found: KernelInProgram,
  request: PrepareRequest,
): Promise<boolean> {
  const { source, kernel, case: target } = benchmark;
  const isOwn = file.startsWith(rootOf(source.file, request.folder) + sep) && !file.includes('site-packages');
  const isFromFlags = found.unit.flags.defines.some((define) => define.split('=')[0] === constant.name);
  const programs =
    (isOwn || file === source.file) && !isFromFlags && (await programsWith(file, benchmark, found, request));
  if (!programs) return false;
  const { launch } = target;
  const shape = isCall(launch) || !launch ? [] : [launch.grid, launch.block, launch.sharedBytes ?? []].flat();
  const terms = new LaunchTerms(kernel, target, reachedBy(found).constants, found.limits);
  const isInShape = shape.some(({ tokens }) =>
    terms.expand(tokens, 'annotation').names.has(DEFINE + constant.name),
  );
  return programs.every(
    (program) =>
      !servesOtherKernel(constant, program, found.part) &&
      (!isInShape ||
        program.launchersOf(kernel.name).every((each) => program.reach([each]).names.has(constant.name))),
  );
}

/** Where the code sets a `define.NAME`, or a variable of an inferred launch. A function's own has no `constant`. */
function settingOf(
  name: string,
  found: KernelInProgram,
): { literal: Literal | undefined; constant?: Constant } {
  const { files, program, launcher, part } = found;
  let constant: Constant | undefined;
  if (name.startsWith(DEFINE)) {
    constant = reachedBy(found).constants.get(name.slice(DEFINE.length));
    if (constant && !program.isOverridable(constant, part.file)) constant = undefined;
  } else if (launcher) {
    const literal = localLiteral(name, launcher, program);
    if (literal || launcher.constants.some((each) => each.name === name)) return { literal };
    constant = program.reach([launcher]).constants.get(name);
  }
  return constant ? { literal: literalOf(constant, files), constant } : { literal: undefined };
}

/** Whether the launch that is inferred from the edited code has the winner's block and template arguments. */
async function isInferredAfter(
  edits: readonly FileEdit[],
  benchmark: CudaBenchmark,
  values: Values,
  found: KernelInProgram,
  request: PrepareRequest,
): Promise<boolean> {
  const texts = new Map(found.files.map(({ path, text }) => [path, text]));
  const edited = Array.from(
    editedTexts(edits, (path) => texts.get(path) ?? ''),
    ([path, text]) => ({ path, text }),
  );
  const next = await inferredWith(edited, benchmark, request);
  const winning = applyOverrides(
    benchmark.case,
    Array.from(values, (parts) => parts.join(' = ')),
  );
  const [inferred, wanted] = [next.case, winning].map((target) => {
    const terms = new LaunchTerms(benchmark.kernel, target, new Map(), found.limits);
    const { templateArguments = [], block = [] } = target.launch ?? {};
    return [templateArguments, block].flat().map(({ tokens }) => terms.sizesOf(tokens, 'annotation'));
  });
  return isDeepStrictEqual(inferred, wanted);
}

/**
 * The edits of the code, and the names whose values the code then has. A program gets all of the winner or none
 * of it, because a mix of two configurations has not been checked.
 */
async function codeEdits(
  benchmark: CudaBenchmark,
  values: Values,
  changesLaunch: boolean,
  request: PrepareRequest,
): Promise<{ edits: FileEdit[]; inCode: Set<string> }> {
  const { kernel, case: target, inference, capture } = benchmark;
  const found = await findInProgram(benchmark, request);
  const unchanged = new Set<string>();
  const none = { edits: [], inCode: unchanged };
  if (!found) return none;
  const isLaunched =
    (inference ?? capture) !== undefined || found.program.launchersOf(kernel.name).length > 0;
  const edits = new Map<string, FileEdit>();
  let isWhole = !(changesLaunch && isLaunched);
  for (const [name, value] of values) {
    const { literal, constant } = settingOf(name, found);
    const edit = literal && literalEdit(literal, value);
    const own = target.definitions.get(name);
    const before = spell((own?.replaces ?? own)?.value.tokens ?? []);
    const isDefine = name.startsWith(DEFINE);
    if (isDefine ? edit && edit.text === literal.token.text : value === (itemsOf(before)?.[0] ?? before))
      unchanged.add(name);
    else if (edit && (!constant || (await isSafeToChange(constant, literal, benchmark, found, request))))
      edits.set(name, edit);
    else if (isDefine || isLaunched) isWhole = false;
  }
  if (isWhole && inference && edits.size > 0)
    isWhole = await isInferredAfter([...edits.values()], benchmark, values, found, request);
  return isWhole ? { edits: [...edits.values()], inCode: new Set([...unchanged, ...edits.keys()]) } : none;
}

/** The overrides that are no axes and depend on one, such as a captured launch's `grid`. */
function followersOf({ case: target }: CudaBenchmark, values: Values): [string, string][] {
  const axes = new Set([...values.keys()].map((name) => name.replace(DEFINE, '')));
  return [...target.definitions.values()].flatMap(({ name, value: { tokens }, replaces }) =>
    replaces &&
    isVariable(name) &&
    !values.has(name) &&
    !hasAxis(spell(tokens)) &&
    tokens.some(({ text }) => axes.has(text))
      ? [[name, spell(tokens)] as [string, string]]
      : [],
  );
}

/**
 * The edits after which Benchmark runs the winner. `benchmark` is the tuned one, with its launch and overrides.
 * A kernel has one configuration, so of several winners the first is written, whose size Benchmark runs.
 */
export function cudaEditsFor(
  benchmark: CudaBenchmark,
  winners: readonly Winner[],
  request: PrepareRequest,
): Promise<FileEdit[]> {
  return editsOrByHand(winners, async (winner) => {
    const written = asWritten(benchmark);
    const isChanged = ({ file, start, end, text }: FileEdit): boolean =>
      file !== written.source.file || text !== written.source.text.slice(start, end);
    const found = benchmark.inference?.annotation ?? benchmark.capture?.annotation;
    if (found !== undefined && written.case.launch)
      throw cannotWrite('The launch that was tuned is not the one in the annotation.');
    const { values, inLaunch } = readWinner(benchmark, winner);
    if (found === undefined) inLaunch.push(...takeLiterals(benchmark, written, values));
    const { edits, inCode } = await codeEdits(benchmark, values, inLaunch.some(isChanged), request);
    const isAllInCode = [...values.keys()].every((name) => inCode.has(name));
    // An inferred launch follows the code by itself. A captured one has the old grid.
    const needsLaunch = !isAllInCode || (benchmark.capture !== undefined && edits.length > 0);
    const followers = found === undefined || needsLaunch ? followersOf(benchmark, values) : [];
    const isAssigned = (name: string): boolean =>
      written.variables().has(name) ||
      !inCode.has(name) ||
      (needsLaunch && found !== undefined && !name.startsWith(DEFINE));
    const assignments = [...[...values].filter(([name]) => isAssigned(name)), ...followers].map((parts) =>
      parts.join(' = '),
    );

    return [
      ...edits,
      ...inLaunch,
      ...annotationEdits(written, assignments, needsLaunch ? found : undefined),
    ].filter(isChanged);
  });
}
