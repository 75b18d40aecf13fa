// Writes a tuning's winner into a CUDA kernel's macros and constants, or else into its annotation.
import { sep } from 'node:path';
import { isVariable } from '../../../core/launch/names';
import { isCall } from '../../../core/launch/statements';
import { spell } from '../../../core/source/tokens';
import { nameAxes } from '../../../core/sweep/axes';
import { assignmentsAt, hasAxis, itemsOf, partsOf, withValueFirst } from '../../../core/sweep/pointValues';
import { annotationEdits, asWritten } from '../../../core/tuning/applying/annotationEdits';
import { cannotWrite, editsOrByHand, type FileEdit, type Winner } from '../../../core/tuning/applying/edits';
import {
  literalEdit,
  literalOf,
  localLiteral,
  servesOtherKernel,
  type Literal,
} from '../../../core/tuning/applying/sourceEdits';
import { reachedBy } from '../../../core/tuning/proposing/cudaAxes';
import { DEFINE, LaunchTerms } from '../../../core/tuning/proposing/launchTerms';
import { Program, type Constant } from '../../../core/tuning/proposing/program';
import { rootOf } from '../../system/workspace';
import type { PrepareRequest } from '../prepared';
import type { CudaBenchmark } from './benchmark';
import { CudaBuildContext } from './buildContext';
import { findInProgram, type KernelInProgram } from './tuningAxes';

/** A header that more files include is taken to be shared with other kernels. */
const MAX_INCLUDERS = 8;

/** The texts of values, by name. */
type Values = ReadonlyMap<string, string>;

/** The winner's values for the axes that are variables, and the edits for those that stand in the launch. */
function readWinner(benchmark: CudaBenchmark, winner: Winner): { values: Values; inLaunch: FileEdit[] } {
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

/**
 * The edits of the code, and the names whose values the code then has. The program gets all of the winner or
 * none of it, because a mix of two configurations has not been checked.
 */
async function codeEdits(
  benchmark: CudaBenchmark,
  values: Values,
  before: Values,
  changesLaunch: boolean,
  request: PrepareRequest,
): Promise<{ edits: FileEdit[]; inCode: Set<string> }> {
  const found = await findInProgram(benchmark, request);
  const unchanged = new Set<string>();
  const edits = new Map<string, FileEdit>();
  if (!found) return { edits: [], inCode: unchanged };
  const { unit, program, launcher } = found;
  const files = [unit.file, ...Array.from(unit.tree.headers, ([path, { text }]) => ({ path, text }))];
  const { constants } = reachedBy(found);
  const isLaunched =
    benchmark.inference !== undefined ||
    benchmark.capture !== undefined ||
    program.launchersOf(benchmark.kernel.name).length > 0;
  let isWhole = !(changesLaunch && isLaunched);
  for (const [name, value] of values) {
    const isDefine = name.startsWith(DEFINE);
    const local = !isDefine && launcher ? localLiteral(name, launcher, program) : undefined;
    const onHost =
      launcher && !launcher.constants.some((each) => each.name === name)
        ? program.reach([launcher]).constants.get(name)
        : undefined;
    const constant = isDefine ? constants.get(name.slice(DEFINE.length)) : onHost;
    const literal = local ?? (constant && literalOf(constant, files));
    const edit = literal && literalEdit(literal, value);
    const wasInferred = isDefine || literal?.token.text.replace(/[ul]+$/i, '') === before.get(name);
    if (edit && wasInferred && edit.text === literal.token.text) unchanged.add(name);
    else if (
      edit &&
      wasInferred &&
      (local || (constant && (await isSafeToChange(constant, literal, benchmark, found, request))))
    )
      edits.set(name, edit);
    else if (!isDefine && before.get(name) === value) unchanged.add(name);
    else if (isDefine || isLaunched) isWhole = false;
  }
  return isWhole
    ? { edits: [...edits.values()], inCode: new Set([...unchanged, ...edits.keys()]) }
    : { edits: [], inCode: unchanged };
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
    const found = benchmark.inference?.annotation ?? benchmark.capture?.annotation;
    if (found !== undefined && written.case.launch)
      throw cannotWrite('The launch that was tuned is not the one in the annotation.');
    const { values, inLaunch } = readWinner(benchmark, winner);
    const before = new Map(
      [...values.keys()].map((name) => {
        const own = benchmark.case.definitions.get(name);
        const text = spell((own?.replaces ?? own)?.value.tokens ?? []);
        return [name, itemsOf(text)?.[0] ?? text];
      }),
    );
    const { edits, inCode } = await codeEdits(benchmark, values, before, inLaunch.length > 0, request);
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
    const isChanged = ({ file, start, end, text }: FileEdit): boolean =>
      file !== written.source.file || text !== written.source.text.slice(start, end);
    return [
      ...edits,
      ...inLaunch,
      ...annotationEdits(written, assignments, needsLaunch ? found : undefined),
    ].filter(isChanged);
  });
}
