// Finds the code that launches a kernel, and has it evaluated.
import { join } from 'node:path';
import { setImmediate as nextTurn } from 'node:timers/promises';
import { Language, Parser } from 'web-tree-sitter';
import { findCallers } from '../../../../core/infer/parsing/callers';
import { Module, type Entity } from '../../../../core/infer/parsing/module';
import { reachedCodeOf } from '../../../../core/infer/parsing/reachedCode';
import { parserOf, type Parse } from '../../../../core/infer/parsing/syntax';
import { inferLaunch, type Inferred, type NotInferred } from '../../../../core/infer/inference';
import { cancelled } from '../../../../core/result/failure';
import type { Inference } from '../../../../core/result/result';
import type { Kernel } from '../../../../core/source/kernels';
import type { File } from '../../../../core/source/preprocessor';
import type { Platform } from '../../../system/platform';
import { isHeader } from '../../../system/workspace';
import type { PrepareRequest } from '../../prepared';
import type { CudaBenchmark } from '../benchmark';
import { CudaBuildContext } from '../buildContext';
import { targetThatHas } from '../compile/leftOut';
import type { TranslationUnit } from '../compile/translationUnit';
import type { TranslationUnits } from '../compile/translationUnits';
import type { CudaSource } from '../source';
import { inferForInstance } from './instanceChoice';

const MAX_MODULES = 6;
const MAX_MS = 10_000;

let parse: Promise<Parse> | undefined;

function loadParser({ distFolder }: Platform): Promise<Parse> {
  return (parse ??= (async () => {
    await Parser.init({ locateFile: () => join(distFolder, 'web-tree-sitter.wasm') });
    return parserOf(new Parser().setLanguage(await Language.load(join(distFolder, 'tree-sitter-cuda.wasm'))));
  })());
}

function entityOf(module: Module, { file }: CudaSource, { name, nameSpan }: Kernel): Entity | undefined {
  return module.functions.find(
    ({ isKernel, declaration: { names, tokens } }) =>
      isKernel &&
      names[0] === name &&
      tokens.some(
        ({ start, end, reading }) =>
          start <= nameSpan.start && nameSpan.start < end && reading.file.path === file,
      ),
  );
}

interface Gathered {
  readonly entity: Entity;
  readonly modules: readonly Module[];
}

/** Collects the kernel's translation unit and the nearest ones that call it, until one has a `main`. */
function* gather(
  source: CudaSource,
  kernel: Kernel,
  translationUnits: TranslationUnits,
  parser: Parse,
  arch?: string,
): Generator<undefined, Gathered | undefined> {
  const seen = new Set<string>();
  const load = (translationUnit: TranslationUnit): Module[] => {
    const { path } = translationUnit.file;
    const expansion = seen.has(path) ? undefined : translationUnit.expand(arch);
    seen.add(path);
    return expansion ? [new Module(path, expansion, parser)] : [];
  };
  const isLaunchedIn = (module: Module): boolean => {
    const own = entityOf(module, source, kernel);
    return own !== undefined && findCallers(own, [module]).size > 1;
  };
  let [home] = load(translationUnits.of({ path: source.file, text: source.text }));
  // An includer also has the types and constants that a header takes for granted.
  if (isHeader(source.file) || !home || !isLaunchedIn(home)) {
    for (const translationUnit of translationUnits.including(source.file)) {
      yield;
      const includer = load(translationUnit).find(isLaunchedIn);
      home = includer ?? home;
      if (includer ?? seen.size > MAX_MODULES) break;
    }
  }
  const entity = home && entityOf(home, source, kernel);
  if (!home || !entity) return undefined;

  const modules = [home];
  const searched = new Set<string>();
  while (modules.length < MAX_MODULES && !modules.some((module) => module.named('main').length > 0)) {
    const names = [...findCallers(entity, modules).keys()]
      .filter(({ name, declaration }) => !searched.has(name) && !declaration.specifiers.has('static'))
      .map(({ name }) => name.replace(/\W/g, '\\$&'));
    if (names.length === 0) break;
    for (const name of names) searched.add(name);
    const before = findCallers(entity, modules).size;
    let tried = 0;
    for (const file of translationUnits.matching(new RegExp(`(?<![\\w$])(?:${names.join('|')})\\s*[(<]`))) {
      if (isHeader(file.path) || seen.has(file.path)) continue;
      yield;
      const added = load(translationUnits.of(file));
      if (findCallers(entity, [...modules, ...added]).size > before) modules.push(...added);
      if (modules.includes(added[0] ?? home) || ++tried === MAX_MODULES) break;
    }
  }
  return { entity, modules };
}

/** Runs the evaluator in short steps, so that the process stays responsive and can cancel it. */
async function runInSteps(
  work: Generator<undefined, Inferred | NotInferred>,
  instance: string | undefined,
  { services: { platform }, signal }: PrepareRequest,
): Promise<Inferred | NotInferred> {
  for (let spentMs = 0; spentMs < MAX_MS;) {
    await nextTurn();
    if (signal?.aborted) throw cancelled();
    const startMs = performance.now();
    try {
      const step = work.next();
      if (step.done) return step.value;
    } catch (error) {
      // An error in the evaluator must not keep the user from writing the launch.
      platform.log(
        `Inferring a launch failed: ${(error instanceof Error && error.stack) || String(error)}\n`,
      );
      return { reason: 'The code around it could not be evaluated, and the log says why.', instance };
    }
    spentMs += performance.now() - startMs;
  }
  return {
    reason: `The code that launches it was not followed to its end in ${MAX_MS / 1000} s.`,
    instance,
  };
}

/** What the user may choose or must supply, besides the launch. */
type Offers = Pick<Inference, 'instances' | 'needsInstance' | 'fullSize'>;

/** `files` are those of the other translation units that were followed to the launch. */
export async function infer(
  benchmark: CudaBenchmark,
  request: PrepareRequest,
): Promise<(Inferred | NotInferred) & { files: File[]; offers: Offers; reachedCode: string | undefined }> {
  const { source, kernel } = benchmark;
  const context = await CudaBuildContext.of(request);
  const { arch, limits } = context.target;
  const translationUnits = context.translationUnitsAround(source);
  const parser = await loadParser(request.services.platform);
  let gathered: Gathered | undefined;
  function* evaluate(instance: string | undefined): Generator<undefined, Inferred | NotInferred> {
    // A kernel under `#if __CUDA_ARCH__` exists only for the device compiler.
    gathered ??=
      (yield* gather(source, kernel, translationUnits, parser)) ??
      (yield* gather(source, kernel, translationUnits, parser, arch));
    if (gathered) return yield* inferLaunch(gathered.entity, gathered.modules, limits, instance);
    if (instance !== undefined)
      return {
        reason: 'Its definition depends on a macro from a header that inference does not read.',
        instance,
      };
    const own = translationUnits.of({ path: source.file, text: source.text });
    const target = targetThatHas(kernel, source.file, own, arch);
    const targets = target === undefined ? '' : ` for ${arch}, and keeps it for ${target}`;
    return { reason: `The preprocessor leaves it out${targets}.`, instance, isLeftOut: true };
  }
  const { observed, ...found } = await inferForInstance(benchmark, request, (instance) =>
    runInSteps(evaluate(instance), instance, request),
  );
  const paths = [...(gathered?.modules ?? []), observed?.translationUnit?.file ?? []]
    .flat()
    .map(({ path }) => path);
  const instances = observed?.instances.map((instance) => kernel.qualifiedName + instance) ?? [];
  // The larger size was checked together with the inferred values, and with no others.
  const isAltered = benchmark.case.definitions.size > 0 || Boolean(benchmark.overrides?.length);
  const fullSize = 'reason' in found || isAltered ? undefined : found.fullSize;
  return {
    ...found,
    reachedCode: gathered && reachedCodeOf(gathered.entity),
    files: [...new Set(paths)].flatMap((path) =>
      path === source.file ? [] : translationUnits.filesOf(path),
    ),
    offers: {
      ...('needsInstance' in found && { needsInstance: true }),
      ...(instances.length > 0 && { instances }),
      ...(fullSize && { fullSize }),
    },
  };
}
