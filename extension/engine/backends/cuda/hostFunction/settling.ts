// Decides which build of a host function runs, and which of its kernels are swapped for newer ones.
import * as z from 'zod/mini';
import { readEntry } from '../../../../core/compile/ptx';
import { AnnotationError } from '../../../../core/expression/errors';
import { readSymbol } from '../../../../core/hostFunction/declaration';
import { namesReachedBy } from '../../../../core/hostFunction/deviceCode';
import { stepSchema, type Step } from '../../../../core/hostFunction/outcome';
import { isOfCuda } from '../../../../core/hostFunction/stubs';
import type { CallPlan, Plan } from '../../../../core/launch/plan';
import { judgeTensorMaps, type MapVerdict } from '../../../../core/memcheck/tensorMaps';
import { Failure, problemOf } from '../../../../core/result/failure';
import { listWords } from '../../../../core/result/format';
import { functionName } from '../../../../core/trace/kernelNames';
import { digestOf } from '../../../store/cache';
import { isFile, readText } from '../../../system/files';
import { remember } from '../../../system/remembering';
import type { HostObject, HostTools } from './hostCode';
import { compileSource, findDefinition, findPackageLibrary, link, type ObjectFile } from './linking';
import { hostToolsOf, type CallRequest, type LoweredHostCall } from './lowering';
import { failureOf, observationSchema, observe, type Observation } from './observing';
import { compileSwaps, isNameOf, isOfOverload, type Swap } from './swapping';

const MAX_SOURCES = 12;
const MAX_LISTED = 8;

/** What the last run of some host code showed, whatever its arguments were. */
const needsSchema = z.object({
  /** The other sources of the workspace that it calls. */
  sources: z.array(z.string()),
  packages: z.array(z.string()),
  kernels: z.array(stepSchema),
  isSwappable: z.boolean(),
});
type Needs = z.infer<typeof needsSchema>;

export interface SettledCall {
  readonly object: HostObject;
  readonly call: CallPlan;
  /** Empty if the object's own kernels run. */
  readonly swaps: readonly Swap[];
  readonly observation: Observation;
  readonly tensorMaps: MapVerdict;
  /** The first launch of the annotated kernel, or else the launch that faulted. */
  readonly step: Step;
  readonly sources: readonly ObjectFile[];
}

/** One attempt to settle a call. Each observation is cached under the host code and the arguments. */
export class CallSettler {
  private readonly tools: HostTools;
  private readonly needsKey: string;
  private sources: ObjectFile[] = [];
  private packages: string[] = [];

  constructor(
    private readonly request: CallRequest,
    private readonly lowering: LoweredHostCall,
  ) {
    this.tools = hostToolsOf(request);
    this.needsKey = digestOf(['needs', lowering.object.hostKey]);
  }

  async settle(): Promise<SettledCall> {
    const { source, context } = this.request;
    const { object, buildExact } = this.lowering;
    const { cache } = this.tools;
    // The points of a sweep wait for the first one to learn what the host code needs.
    if (!object.isExact) await context.hostBuilds.get(this.needsKey)?.catch(() => undefined);
    const needs = cache.read(this.needsKey, needsSchema)?.record;
    const around = context.translationUnitsAround(source);
    this.sources = await Promise.all(
      (needs?.sources.filter(isFile) ?? []).map((path) =>
        compileSource(around.of({ path, text: readText(path, source.unsaved) }), this.tools),
      ),
    );
    this.packages = needs?.packages.filter(isFile) ?? [];
    const swapped = !object.isExact && needs?.isSwappable ? await this.withSwaps(object, needs) : undefined;
    if (swapped) return swapped;
    const settled = (async () => this.withExact(object.isExact ? object : await buildExact()))();
    context.hostBuilds.set(this.needsKey, settled);
    return settled;
  }

  /** The plan's call with a build that has every kernel at its present lines. */
  async exactCall({ swaps }: SettledCall): Promise<CallPlan> {
    return this.callOf(await this.lowering.buildExact(), swaps, undefined);
  }

  /** Makes the next run build the host code anew. */
  forget(): Promise<void> {
    return this.store(this.needsKey, {
      sources: this.sourcePaths(),
      packages: this.packages,
      kernels: [],
      isSwappable: false,
    });
  }

  isOwn({ launch }: Step): boolean {
    return isNameOf(launch?.qualifiedName ?? '', this.request.kernel, this.lowering.code.split);
  }

  /** Gives undefined if some edited code would not be swapped in. */
  private async withSwaps(object: HostObject, needs: Needs): Promise<SettledCall | undefined> {
    const known = this.tools.cache.read(this.observationKey(object), observationSchema)?.record;
    const { kernels } = known ?? needs;
    const others = kernels.filter((step) => !this.isOwn(step));
    const reached = namesReachedBy(
      others.map(({ name }) => name),
      this.lowering.code.split,
    );
    if ([...object.changed].some((name) => reached.has(name))) return undefined;
    const swaps = await this.swapsOf(kernels).catch((error: unknown) => {
      if (error instanceof AnnotationError) return undefined;
      throw error;
    });
    if (!swaps) return undefined;
    const call = await this.callOf(
      object,
      swaps,
      others.flatMap(({ launch }) => launch?.symbol ?? []),
    );
    const { error, ...observation } = known
      ? { ...known, error: undefined }
      : await this.run(object, call, swaps);
    return error ? undefined : this.settled(object, call, swaps, observation);
  }

  private async withExact(object: HostObject): Promise<SettledCall> {
    const { error, ...observation } = await this.runLinkingSources(object);
    const failure = error && failureOf(error);
    // The timed run faults again, and memcheck then finds the line.
    const faulted = failure?.problem.kind === 'fault' ? observation.kernels.at(-1) : undefined;
    if (failure && !faulted) throw failure;
    const swaps = faulted
      ? undefined
      : await this.swapsOf(observation.kernels).catch((reason: unknown) => {
          // The whole file compiled, so this is an instance whose arguments cannot be named beside the kernel.
          if (reason instanceof AnnotationError || problemOf(reason).kind === 'compile') return undefined;
          throw reason;
        });
    const needs: Needs = {
      sources: this.sourcePaths(),
      packages: this.packages,
      kernels: observation.kernels,
      isSwappable: swaps !== undefined,
    };
    await this.store(this.needsKey, needs);
    if (!swaps) this.request.onCompiled?.({ diagnostics: [], compiler: object.compiled.compiler });
    return this.settled(
      object,
      await this.callOf(object, swaps ?? [], undefined),
      swaps ?? [],
      observation,
      faulted,
    );
  }

  /** Each time that the function reaches something that was not built, the source of that is added. */
  private async runLinkingSources(object: HostObject): ReturnType<typeof observe> {
    const { source, context } = this.request;
    for (;;) {
      const known = this.tools.cache.read(this.observationKey(object), observationSchema)?.record;
      const observed = known
        ? { ...known, error: undefined }
        : await this.run(object, await this.callOf(object, [], undefined), []);
      const { code, message = '' } = observed.error ?? {};
      const symbol =
        code === 'KL_CALL_MISSING'
          ? message
          : code === 'KL_CALL_NOT_LOADED'
            ? /undefined symbol: (\S+)/.exec(message)?.[1]
            : undefined;
      if (symbol === undefined) return observed;
      if (isOfCuda(symbol))
        return { ...observed, error: { code: 'KL_CALL_UNSUPPORTED', message: `\`${symbol}\`` } };
      const library = findPackageLibrary(symbol, this.lowering.code.translationUnit, this.packages);
      if (library !== undefined) {
        this.packages = [...this.packages, library];
        continue;
      }
      const built = [this.lowering.code.translationUnit.file.path, ...this.sourcePaths()];
      const found =
        built.length > MAX_SOURCES
          ? undefined
          : findDefinition(symbol, context.translationUnitsAround(source), built);
      if (!found)
        return { ...observed, error: { code: 'KL_CALL_MISSING', message: readSymbol(symbol).name } };
      context.conditions.onProgress?.(`Building the source of ${readSymbol(symbol).name}`, 'compiling');
      this.sources.push(await compileSource(found, this.tools));
    }
  }

  private async run(object: HostObject, call: CallPlan, swaps: readonly Swap[]): ReturnType<typeof observe> {
    const { context, statement } = this.request;
    const { parameters, allocations, geometry } = this.lowering.lowered;
    const binaryPath = (swaps[0] ?? object).binary.path;
    const plan: Plan = { kind: 'cuda', binaryPath, symbol: '', ...geometry, parameters, allocations, call };
    const key = this.observationKey(object);
    const observed = await remember(context.observations, digestOf([key, call]), () => {
      context.conditions.onProgress?.(`Running ${statement.name}`, 'finding-launch');
      return context.inTurn(() => observe(plan, context.conditions));
    });
    if (!observed.error) await this.store(key, observed);
    return observed;
  }

  private settled(
    object: HostObject,
    call: CallPlan,
    swaps: readonly Swap[],
    observation: Observation,
    faulted?: Step,
  ): SettledCall {
    const { kernel, statement } = this.request;
    const named = observation.steps.filter((each) => this.isOwn(each));
    // A swap has shown that its launch is of this kernel.
    const isOther = (each: Step): boolean =>
      swaps.length === 0 && isOfOverload(each, object.binary.ptx, this.request, this.lowering.code.split);
    const step = named.find((each) => !isOther(each)) ?? faulted;
    if (!step) {
      const names = [
        ...new Set(
          observation.steps.flatMap(({ name, launch }) => (launch ? `\`${functionName(name)}\`` : [])),
        ),
      ];
      const listed = names.length > 0 ? listWords(names.slice(0, MAX_LISTED)) : 'no kernel';
      const launched = named.length > 0 ? 'another kernel of that name' : listed;
      throw new Failure(
        'launch',
        `\`${statement.name}\` did not launch \`${kernel.name}\` with these arguments. It launched ${launched}.`,
        'Give it arguments that make it choose this kernel.',
      );
    }
    // The plan's own binary is that of the first swap.
    const isFirst = (swap: Swap): number => Number(swap.replaces === step.launch?.symbol);
    const ordered = swaps.toSorted((a, b) => isFirst(b) - isFirst(a));
    return {
      object,
      call: { ...call, swaps: plannedSwaps(ordered) },
      swaps: ordered,
      observation,
      tensorMaps: judgeMaps(observation, object, swaps),
      step,
      sources: this.sources,
    };
  }

  private swapsOf(kernels: readonly Step[]): Promise<Swap[] | undefined> {
    return compileSwaps(
      kernels.filter((step) => this.isOwn(step)),
      this.request,
      this.lowering,
    );
  }

  private async callOf(
    object: HostObject,
    swaps: readonly Swap[],
    current: string[] | undefined,
  ): Promise<CallPlan> {
    const own = { translationUnit: this.lowering.code.translationUnit, path: object.objectPath };
    return {
      ...(await link([own, ...this.sources], this.packages, this.tools)),
      swaps: plannedSwaps(swaps),
      current,
    };
  }

  private sourcePaths(): string[] {
    return this.sources.map(({ translationUnit }) => translationUnit.file.path);
  }

  private observationKey({ binary }: HostObject): string {
    const { parameters, allocations } = this.lowering.lowered;
    const { gpu } = this.request.context;
    const name = gpu instanceof Failure ? undefined : gpu?.name;
    // The symbols of an unnamed namespace differ from one build to the next.
    const symbols = binary.ptx.match(/\.entry [\w$]+/g);
    return digestOf([
      this.needsKey,
      symbols,
      this.sources.map(({ path }) => path),
      parameters,
      allocations,
      name,
    ]);
  }

  private store(key: string, record: Needs | Observation): Promise<void> {
    const { cache } = this.tools;
    return cache.withScratch((scratch) => cache.publish(scratch, key, record));
  }
}

const plannedSwaps = (swaps: readonly Swap[]): CallPlan['swaps'] =>
  swaps.map(({ replaces, symbol, binary }, i) => ({
    replaces,
    symbol,
    ...(i > 0 && { binaryPath: binary.path }),
  }));

/** An observation outlives edits to device code, so its maps are judged by the code that runs now. */
function judgeMaps(
  { kernels, maps, buffers }: Observation,
  object: HostObject,
  swaps: readonly Swap[],
): MapVerdict {
  const symbols = kernels.flatMap(({ launch }) => launch?.symbol ?? []);
  const kept = symbols.filter((symbol) => !swaps.some(({ replaces }) => replaces === symbol));
  // A function that a kernel calls is not told apart from the others, so all of them count.
  const codeOf = (ptx: string, entries: readonly string[]): string =>
    entries.length > 0
      ? entries.map((symbol) => readEntry(ptx, symbol).code).join('\n') + functionsIn(ptx)
      : '';
  const code = [
    codeOf(object.binary.ptx, kept),
    ...swaps.map(({ binary, symbol }) => codeOf(binary.ptx, [symbol])),
  ];
  return judgeTensorMaps(code.join('\n'), maps, buffers);
}

const functionsIn = (ptx: string): string =>
  ptx
    .split(/^(?=(?:\.\w+ )*\.(?:entry|func) )/m)
    .filter((part) => /^(?:\.\w+ )*\.func /.test(part))
    .join('');
