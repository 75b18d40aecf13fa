// Answers the Python runner's questions about CUDA code. It is the one part of this back end that the Python
// back end uses.
import { rmSync } from 'node:fs';
import { LRUCache } from 'lru-cache';
import { firstError } from '../../../core/compile/log';
import * as protocol from '../../../core/protocol/extensions';
import type { Method } from '../../../core/protocol/method';
import type { Observation } from '../../../core/protocol/runner';
import { Failure, PlacedFailure } from '../../../core/result/failure';
import type { File } from '../../../core/source/preprocessor';
import type { Services, StageRequest } from '../../gpu/services';
import { digestOf } from '../../store/cache';
import type { Answers } from '../../system/child';
import type { Conditions } from '../../system/conditions';
import { realPathOf } from '../../system/files';
import { Builds, whyUnfit, type ExtensionBuild } from './extension/builds';
import { chooseKernel } from './extension/choosing';
import { Revision } from './extension/revision';
import { readString, type StringCode, type TargetString } from './extension/strings';

const MAX_REVISIONS = 64;
const MAX_STRINGS = 256;

type Variant = NonNullable<Observation['variant']>;

interface KnownString extends TargetString {
  /** By the name of the instance. */
  readonly codes: Map<string, Promise<StringCode | undefined>>;
}

const answering = <Params, Reply>(
  { name, params }: Method<Params, Reply>,
  answer: (given: Params) => Reply | Promise<Reply>,
): [string, Answers[string]] => [name, async (given) => answer(params.parse(given))];

function failureIn(log: string, what: string, files: readonly File[] = []): Failure | undefined {
  const error = firstError(log);
  if (!error) return undefined;
  const cause = `${what}: ${error.text.replace(/\.$/, '')}.`;
  // An error in a header is shown at the line that instantiated it.
  const places = [...(error.place ? [error.place] : []), ...error.instantiatedAt];
  const isForeign = (file: string): boolean =>
    /\/(?:site|dist)-packages\//.test(file) ||
    (file.includes('/include/') && !files.some(({ path }) => path === file));
  const own = places.filter(({ file }) => !isForeign(file));
  return new PlacedFailure(
    { kind: 'compile', cause, remedy: 'Fix it and run again.' },
    own.length > 0 ? own : places,
  );
}

export type { StringCode };

export class Extensions {
  /** Those of the latest run, which the runner's questions belong to. */
  conditions: Conditions | undefined;
  private readonly builds: Builds;
  private readonly known = new LRUCache<string, { revision: Revision; build?: ExtensionBuild }>({
    max: MAX_REVISIONS,
  });
  /** By revision, why it needs a build of its own although its host code has one. */
  private readonly unswappable = new LRUCache<string, string>({ max: MAX_REVISIONS });
  private readonly strings = new LRUCache<string, KnownString>({ max: MAX_STRINGS });
  /** The first instance of the last string that defined the target. */
  lastVariant: Variant | undefined;
  private readonly seenNames = new Set<string>();

  constructor(private readonly services: Services) {
    this.builds = new Builds(services.cache);
  }

  /** The files behind the revisions that a runner has loaded. */
  filesOf(revisions: readonly string[]): File[] {
    return revisions.flatMap((id) => this.known.get(id)?.revision.files ?? []);
  }

  /** The code of a kernel whose string a library has compiled. It throws if that has errors. */
  async codeOf({ string, name }: Variant): Promise<StringCode | undefined> {
    const known = this.strings.get(string);
    if (!known) return undefined;
    const code = known.codes.get(name) ?? known.compile(name, this.request);
    known.codes.set(name, code);
    return code.catch((error: unknown) => {
      // The compile may have been cancelled.
      known.codes.delete(name);
      throw error;
    });
  }

  forgetLastVariant(): void {
    this.lastVariant = undefined;
  }

  answers(isUnderTool = false): Answers {
    return Object.fromEntries([
      answering(protocol.placeString, (passed) => this.placeString(passed, isUnderTool)),
      answering(protocol.explainLog, ({ log }) => {
        const failure = failureIn(
          log.replace(/^Kernel compilation failed:\s*/, ''),
          'NVRTC cannot compile the kernel',
        );
        if (!failure) return {};
        this.services.platform.log(`${log.trimEnd()}\n`);
        throw failure;
      }),
      answering(protocol.findBuild, (recipe) => this.findBuild(recipe)),
      answering(protocol.finishBuild, ({ revision, folder, log }) => this.finishBuild(revision, folder, log)),
      answering(protocol.chooseKernel, (launch) => this.choose(launch, isUnderTool)),
    ]);
  }

  private get request(): StageRequest {
    if (!this.conditions) throw new Error('No run has opened the runner.');
    return { ...this.conditions, services: this.services };
  }

  private placeString(
    passed: protocol.PassedString,
    isUnderTool: boolean,
  ): { text: string; string?: string } {
    const { placed, withTarget } = readString(passed, this.request);
    if (!withTarget) return { text: placed };
    const string = digestOf([placed, passed.flags, passed.target, passed.capability]);
    if (!isUnderTool) {
      this.strings.set(string, { ...withTarget, codes: new Map() });
      this.lastVariant = { string, name: withTarget.firstName };
      // This compile runs beside the library's own.
      this.codeOf(this.lastVariant).catch(() => undefined);
    }
    return { text: placed, string };
  }

  private async findBuild(
    recipe: protocol.Recipe,
  ): Promise<ReturnType<typeof protocol.findBuild.reply.parse>> {
    const { builds, request } = this;
    const revision = new Revision(recipe, request);
    if (recipe.installed !== undefined) {
      const isSaved = revision.files.every(({ path }) => !(path in recipe.unsaved));
      await builds.adopt(isSaved ? revision : new Revision({ ...recipe, unsaved: {} }, request));
    }
    const latest = builds.find(revision);
    const unfit = latest && (this.unswappable.get(revision.id) ?? whyUnfit(latest, revision));
    const build = unfit === undefined ? latest : builds.findExact(revision);
    const isSeen = this.seenNames.has(recipe.name) || recipe.installed !== undefined;
    this.seenNames.add(recipe.name);
    this.known.set(revision.id, { revision, ...(build && { build }) });
    const found = {
      revision: revision.id,
      files: revision.files.map(({ path, stamp }) => ({ file: path, stamp })),
    };
    if (build) return { ...found, library: build.library };
    if (recipe.isLoaded) return found;
    const reason =
      unfit ?? (isSeen ? 'its host code or its flags have changed' : 'its host code has no build yet');
    const text = `Building ${recipe.name}, because ${reason}`;
    request.onProgress?.(text.replaceAll('`', ''), 'compiling');
    this.services.platform.log(`${text}.\n`);
    return { ...found, order: builds.order(revision) };
  }

  private async finishBuild(id: string, folder: string, log: string | null): Promise<string> {
    try {
      const { revision } = this.entryOf(id);
      if (log === null) {
        const build = await this.builds.keep(revision, folder);
        this.known.set(id, { revision, build });
        return build.library;
      }
      this.services.platform.log(`${log.trimEnd()}\n`);
      const what = `PyTorch cannot build \`${revision.recipe.name}\``;
      throw (
        failureIn(log, what, revision.files) ??
        new Failure(
          'machine',
          `${what}: ${log.trim().split('\n').at(-1) ?? ''}`,
          'The log has the full output.',
          'see-log',
        )
      );
    } finally {
      rmSync(folder, { recursive: true, force: true });
    }
  }

  private async choose(launch: protocol.FirstLaunch, isUnderTool: boolean): Promise<protocol.KernelChoice> {
    const { revision, build } = this.entryOf(launch.revision);
    // Another runner may have had the revision built anew since this one loaded it.
    if (!build || realPathOf(build.library) !== launch.library) return { action: 'rebuild', isTarget: false };
    const { reason, ...choice } = await chooseKernel(launch, revision, build, {
      ...this.request,
      isUnderTool,
    });
    if (reason !== undefined) this.unswappable.set(revision.id, reason);
    return choice;
  }

  private entryOf(id: string): { revision: Revision; build?: ExtensionBuild } {
    const entry = this.known.get(id);
    if (entry) return entry;
    throw new Failure(
      'machine',
      'The runner has loaded too many extensions.',
      'Run it again.',
      'needs-restart',
    );
  }
}

export const extensionsOf = (services: Services): Extensions =>
  services.scope.get(Extensions, () => new Extensions(services));
