// Runs the compiler's front end on the files that may launch a kernel template, to see its instances.
import { join } from 'node:path';
import * as z from 'zod/mini';
import {
  END_OF_UNIT,
  readInstances,
  START_OF_UNIT,
  withInstanceMarks,
} from '../../../../core/compile/instances';
import { firstProblemIn, missingHeaderIn } from '../../../../core/compile/log';
import type { Kernel } from '../../../../core/source/kernels';
import { digestOf, type Cache } from '../../../store/cache';
import type { CudaSource } from '../source';
import type { CompileContext } from './kernelUnit';
import { withEmptyHeaders } from './sourceTree';
import type { TranslationUnit } from './translationUnit';
import type { TranslationUnits } from './translationUnits';

const MAX_LISTED_INCLUDERS = 40;
const MAX_TRIED_INCLUDERS = 6;
const MAX_STAND_INS = 16;
const FEW_PACKAGE_HEADERS = 300;
/** The folder exists only in the copy of the source tree that the compiler reads. */
const STAND_IN_FOLDER = '/kernel-lens-stand-ins';
/** Each instance is one error, and the compiler would stop at 100. A launch may also pass a lambda. */
const FLAGS = ['-Xcudafe=--error_limit=10000', '--extended-lambda'];

const recordSchema = z.object({ instances: z.array(z.array(z.string())) });

export interface Observed {
  /** The template arguments of each instance, angles included. */
  readonly instances: readonly string[];
  /** The unit that makes them. */
  readonly translationUnit?: TranslationUnit;
  /** If there are none, why the compiler could not read a file that may have some. */
  readonly obstacle?: string | undefined;
}

export interface InstanceSearch {
  readonly source: CudaSource;
  readonly kernel: Kernel;
  readonly translationUnits: TranslationUnits;
  readonly context: CompileContext;
  readonly cache: Cache;
  /** Whether to read a package with very many headers, which for PyTorch takes a minute. */
  readonly readsLargePackages: boolean;
}

/** Gives the instances of each of the source's kernels, or else the compiler's log. */
async function listInstances(
  translationUnit: TranslationUnit,
  standIns: readonly string[],
  { source, context: { compiler, drivers, arch, signal }, cache }: InstanceSearch,
): Promise<{ instances?: string[][]; log?: string }> {
  const nvcc = drivers.filter(({ name }) => name === 'nvcc');
  if (nvcc.length === 0) return { log: 'nvcc is not installed' };
  const marked = { path: source.file, text: withInstanceMarks(source.text, source.kernels) };
  const whole = translationUnit.whole(new Map(), marked);
  const tree = withEmptyHeaders(
    whole.tree,
    standIns.map((name) => join(STAND_IN_FOLDER, name)),
  );
  const { file, flags: own } = translationUnit;
  const flags = {
    ...own,
    nvcc: [...own.nvcc, ...FLAGS],
    includePaths: [...own.includePaths, STAND_IN_FOLDER],
  };
  const headers = [...tree.headers].map(([path, { digest }]) => [path, digest]);
  const identities = nvcc.map(({ identity }) => identity);
  const text = START_OF_UNIT + whole.text + END_OF_UNIT;
  const key = digestOf(['instances', file.path, text, headers, tree.optional, arch, flags, identities]);
  const cached = cache.read(key, recordSchema)?.record;
  if (cached) return cached;

  const request = { file: file.path, source: text, tree, arch, flags };
  const { log } = await compiler.compile(request, nvcc, signal);
  const instances = readInstances(log, source.kernels.length);
  if (!instances) return { log };
  await cache.withScratch((scratch) => cache.publish(scratch, key, { instances }));
  return { instances };
}

/**
 * A header that is nowhere to be found, such as cuBLAS's or MPI's, is replaced by an empty one. The compiler
 * goes on past the errors in the host code that needs it.
 */
async function observeIn(plain: TranslationUnit, search: InstanceSearch): Promise<Observed> {
  const { source, kernel, translationUnits, readsLargePackages } = search;
  const index = source.kernels.findIndex(({ nameSpan }) => nameSpan.start === kernel.nameSpan.start);
  const standIns: string[] = [];
  for (let translationUnit = plain; ;) {
    const { instances, log = '' } = await listInstances(translationUnit, standIns, search);
    const lacking = standIns[0] === undefined ? undefined : `${standIns[0]} was not found`;
    if (instances) return { instances: instances[index] ?? [], translationUnit, obstacle: lacking };
    const missing = missingHeaderIn(log);
    const unread = { instances: [], obstacle: lacking ?? firstProblemIn(log) };
    if (missing === undefined || missing.includes('..') || standIns.length === MAX_STAND_INS) return unread;
    const [packaged] = translationUnit === plain ? translationUnits.withPackages(plain) : [];
    const addedCount = (packaged ?? plain).tree.headers.size - plain.tree.headers.size;
    if (addedCount > FEW_PACKAGE_HEADERS && !readsLargePackages) return unread;
    if (packaged) translationUnit = packaged;
    else standIns.push(missing);
  }
}

/** Yields the kernel's own unit and those that include it, unless nothing there names the kernel again. */
function* candidatesOf({ source, kernel, translationUnits }: InstanceSearch): Generator<TranslationUnit> {
  const name = new RegExp(`(?<![\\w$])${kernel.name.replaceAll('$', '\\$')}(?![\\w$])`, 'g');
  const countIn = (text: string): number => text.match(name)?.length ?? 0;
  // A macro may paste the name together.
  const mayUse = ({ file, tree }: TranslationUnit): boolean =>
    file.text.includes('##') ||
    [file, ...tree.headers.values()].reduce((sum, { text }) => sum + countIn(text), 0) > 1;
  const own = translationUnits.of({ path: source.file, text: source.text });
  if (mayUse(own)) yield own;

  const includers: TranslationUnit[] = [];
  for (const includer of translationUnits.including(source.file)) {
    if (mayUse(includer) && !includers.includes(includer)) includers.push(includer);
    if (includers.length === MAX_LISTED_INCLUDERS) break;
  }
  // A file that names the kernel is the likeliest. Next is a short one, whose only job may be to instantiate.
  const rank = ({ file: { text } }: TranslationUnit): number => (countIn(text) > 0 ? 0 : text.length);
  yield* includers.sort((a, b) => rank(a) - rank(b)).slice(0, MAX_TRIED_INCLUDERS);
}

/** Gives the instances of the first translation unit that has any. */
export async function observeInstances(search: InstanceSearch): Promise<Observed> {
  let obstacle: string | undefined;
  for (const candidate of candidatesOf(search)) {
    const observed = await observeIn(candidate, search);
    if (observed.instances.length > 0) return observed;
    obstacle ??= observed.obstacle;
  }
  return { instances: [], obstacle };
}
