// Infers a launch: from `main`, else from the outermost wrapper that gives one, else from the signature.
import { scan } from '../source/preprocessor';
import type { Limits } from '../gpu/gpu';
import { findCallers } from './parsing/callers';
import type { Entity, Module } from './parsing/module';
import type { Syntax } from './parsing/syntax';
import { draftOf } from './drafting';
import { Choices, Retry } from './host/choices';
import { EnoughLaunches, HostInterpreter } from './host/interpreter';
import type { Goal, Site } from './host/site';
import { asWanted, instantiationsOf, openTemplate, type Opened } from './instantiation';
import { callFunction } from './machine/calls';
import { Exit, OutOfSteps } from './machine/machine';
import { literal, type Term } from './machine/terms';
import { parametersOf } from './machine/types';
import { INPUT } from './machine/values';
import { Refusal, TooLarge } from './refusal';
import { siteFromSignature } from './signature';
import { writeLaunch, writeTemplateArguments, type Draft, type Written } from './writing';

/** Open sizes take the first of these with which the launch is not too large. */
const SIZES = [24, 20, 16, 14, 12, 10, 8, 6, 4].map((exponent) => 2 ** exponent);
const MAX_RETRIES = 24;
const MAX_ROOTS = 10;
const MAX_INSTANTIATIONS = 24;
const MAX_ROOT_STEPS = 400_000;

interface Instance {
  /** The template's arguments, angles included. */
  readonly instance: string | undefined;
  /** Whether the template arguments were assumed, because no launch gives them. */
  readonly isInstanceAssumed?: boolean | undefined;
}

export interface Inferred extends Written, Instance {
  /** Where the launch is in the source. Absent if it was inferred from the signature. */
  readonly site: { readonly file: string; readonly line: number } | undefined;
  /** Whether a `main` determines everything except the buffers' values. */
  readonly isFixed: boolean;
  /** Whether a condition was overridden on the way, so that the program may never launch this instance. */
  readonly isForced?: boolean;
}

export interface NotInferred extends Instance {
  readonly reason: string;
  /** Whether the kernel is missing from the preprocessed code. */
  readonly isLeftOut?: boolean;
  /** Whether the kernel is a template with no instance that can be compiled. */
  readonly needsInstance?: boolean;
}

function runFrom(
  host: HostInterpreter,
  root: Entity,
  instantiation?: Entity,
): Opened & { sites: readonly Site[] } {
  const opened = openTemplate(host, root, instantiation);
  const templateArguments = opened.args;
  const parameters = root.syntax
    ? parametersOf(root.syntax).filter(({ type }) => type === 'parameter_declaration')
    : [];
  const args = parameters.map((_, i) => (root.name === 'main' && i === 0 ? literal(1) : INPUT));
  try {
    callFunction(host, { kind: 'function', name: root.name, overloads: [root], templateArguments }, args);
  } catch (error) {
    if (!(error instanceof Exit || error instanceof OutOfSteps || error instanceof EnoughLaunches))
      throw error;
  }
  return { ...opened, sites: asWanted(host, host.sites) };
}

/**
 * Sorts launches, best first: by the fewest forced conditions, then the most data, then the largest integer
 * argument, then the block nearest to 256 threads.
 */
function ordered(sites: readonly Site[]): Site[] {
  const volume = (sizes: readonly Term[] = []): number =>
    sizes.reduce((product, { value }) => product * value, 1);
  const data = ({ contents }: Site): number =>
    Math.max(0, ...[...contents.keys()].map(({ bytes }) => bytes?.value ?? 0));
  const forcings = ({ decisions }: Site): number => decisions.filter(({ forcedAt }) => forcedAt).length;
  const oddness = ({ block }: Site): number => Math.abs(Math.log2(volume(block) / 256));
  const extent = ({ args }: Site): number =>
    Math.max(0, ...args.map((arg) => (arg.kind === 'number' && !arg.isFloat ? arg.value : 0)));
  return sites.toSorted(
    (a, b) =>
      forcings(a) - forcings(b) || data(b) - data(a) || extent(b) - extent(a) || oddness(a) - oddness(b),
  );
}

function placeOf({ token }: Syntax): Inferred['site'] {
  const { file } = token.reading;
  return { file: file.path, line: scan(file).lines.lineOf(token.start) };
}

class Search {
  reason: string | undefined;
  instance: Instance | undefined;
  /** A launch that was reached only by overriding a condition. It is used if there is no other. */
  forced: Inferred | undefined;
  private isAssumed = false;

  constructor(
    private readonly goal: Goal,
    private readonly isLaunched: boolean,
  ) {}

  instanceOf(args: Site['templateArguments'], isAssumed: boolean): Instance | undefined {
    try {
      const instance = writeTemplateArguments(this.goal, args, ({ value }) => String(value));
      return {
        instance: instance || undefined,
        isInstanceAssumed: (instance !== '' && isAssumed) || undefined,
      };
    } catch (error) {
      if (error instanceof Refusal) return undefined;
      throw error;
    }
  }

  /** Yields between runs, so that its caller can stop it or do something else. */
  *from(root: Entity | undefined, instantiation?: Entity): Generator<undefined, Inferred | undefined> {
    let steps = 0;
    for (const size of SIZES) {
      const choices = new Choices(size);
      for (let retries = 0; steps < MAX_ROOT_STEPS; retries++) {
        yield;
        const host = new HostInterpreter(this.goal, choices, root?.name === 'main');
        try {
          const draft = this.attempt(host, root, instantiation);
          if (!draft) return undefined;
          const { node, templateArguments } = draft.site;
          const instance = this.instanceOf(templateArguments, this.isAssumed);
          const inferred = {
            instance: undefined,
            ...instance,
            ...writeLaunch(this.goal, draft),
            site: node && placeOf(node),
            isFixed: root?.name === 'main' && draft.isSettled,
          };
          if (draft.isForced) this.forced ??= { ...inferred, isForced: true };
          return draft.isForced ? undefined : inferred;
        } catch (error) {
          steps += host.steps;
          if (error instanceof Retry && retries < MAX_RETRIES) continue;
          if (!(error instanceof Refusal || error instanceof Retry)) throw error;
          if (error instanceof Refusal) this.reason = error.message;
          if (error instanceof TooLarge && host.hasOpenSizes) break;
          return undefined;
        }
      }
    }
    return undefined;
  }

  private attempt(
    host: HostInterpreter,
    root: Entity | undefined,
    instantiation?: Entity,
  ): Draft | undefined {
    if (!root) {
      const { args, assumptions, isAssumed } = openTemplate(host, this.goal.kernel);
      this.isAssumed = isAssumed;
      const origin = `${this.isLaunched ? 'The code that launches it could not be followed' : 'Nothing in the workspace launches it'}, so the shape is read from its indices and guards.`;
      return draftOf(host, siteFromSignature(host, args, this.isLaunched), [origin, ...assumptions]);
    }
    const { sites, assumptions, isAssumed } = runFrom(host, root, instantiation);
    let refusal: Refusal | undefined;
    for (const site of ordered(sites)) {
      this.isAssumed = isAssumed;
      this.instance ??= this.instanceOf(site.templateArguments, this.isAssumed);
      try {
        return draftOf(host, site, assumptions);
      } catch (error) {
        if (!(error instanceof Refusal)) throw error;
        refusal ??= error;
      }
    }
    if (refusal) throw refusal;
    return undefined;
  }
}

/** With `instance`, only a launch with those template arguments is taken. */
export function* inferLaunch(
  kernel: Entity,
  modules: readonly Module[],
  limits: Limits | undefined,
  instance?: string,
): Generator<undefined, Inferred | NotInferred> {
  const callers = findCallers(kernel, modules);
  const leads = new Set([...callers.keys()].map(({ name }) => name).filter((name) => name !== 'main'));
  const goal = { kernel, modules, leads, limits, instance };
  const search = new Search(goal, callers.size > 1);
  const rank = ([{ name }, distance]: [Entity, number]): number =>
    name === 'main' ? 1000 - distance : distance;
  const roots = [...callers].slice(1).sort((a, b) => rank(b) - rank(a));
  // The callers nearest to the kernel are the likeliest to give a launch, so they are always tried.
  for (const [root] of roots.filter((_, i) => i < MAX_ROOTS / 2 || i >= roots.length - MAX_ROOTS / 2)) {
    const inferred = yield* search.from(root);
    if (inferred) return inferred;
  }
  const { reason: fromSites } = search;
  // A wrapper that switches on its template argument launches this kernel only in some of its instances.
  const others = roots.flatMap(([root]) => instantiationsOf(root).map((each) => [root, each] as const));
  for (const [root, each] of (search.forced ?? instance) ? others.slice(0, MAX_INSTANTIATIONS) : []) {
    const inferred = yield* search.from(root, each);
    if (inferred) return inferred;
  }
  if (search.forced) return search.forced;
  const inferred = yield* search.from(undefined);
  if (inferred) return inferred;
  const { args, isAssumed } = openTemplate(new HostInterpreter(goal, new Choices(1), false), kernel);
  const unfollowed = roots.length > 0 ? 'The code that launches it could not be followed.' : search.reason;
  const reason = fromSites ?? unfollowed ?? 'Nothing in the workspace launches it.';
  return { reason, instance: undefined, ...(search.instance ?? search.instanceOf(args, isAssumed)) };
}
