// Compiles the translation unit of a host function. A build serves for as long as only device code changes.
import { dirname, join } from 'node:path';
import * as z from 'zod/mini';
import { toAnnotationError, toDiagnostics } from '../../../../core/compile/diagnostics';
import { firstError, readMessages } from '../../../../core/compile/log';
import type { Question } from '../../../../core/compile/questions';
import { AnnotationError } from '../../../../core/expression/errors';
import { CALL_FILE, callSource } from '../../../../core/hostFunction/code';
import {
  parameterListsOf,
  withoutInstantiations,
  type Parameter,
} from '../../../../core/hostFunction/declaration';
import type { SplitCode } from '../../../../core/hostFunction/deviceCode';
import type { CallCode } from '../../../../core/hostFunction/lowering';
import type { CallStatement } from '../../../../core/launch/statements';
import { librariesUsedBy } from '../../../../core/reference/hostCall';
import { Failure } from '../../../../core/result/failure';
import type { Diagnostic } from '../../../../core/result/result';
import type { File } from '../../../../core/source/preprocessor';
import { digestOf, type Cache } from '../../../store/cache';
import { findLibrary } from '../../../tools/toolchain';
import { optionsFileStamps } from '../compile/buildSettings/commandLine';
import type { Compiled, CompileRequest } from '../compile/compiler';
import type { CompilerDriver } from '../compile/driver';
import { failsInAssertion } from '../compile/executables';
import { explainFailure } from '../compile/failures';
import type { HostBuildContext } from '../compile/hostCalls';
import type { Binary } from '../compile/kernelUnit';
import { DEVICE_BINARY, nvccDriver } from '../compile/nvcc';
import { tidyPath } from '../compile/sourceTree';
import type { TranslationUnit } from '../compile/translationUnit';
import type { KernelCase } from '../benchmark';
import { changedSince, deviceDigestsOf, hostSideOf, splitUnit } from './splitting';

/** The latest build of some host code. */
const latestSchema = z.object({
  compileKey: z.string(),
  sourceDigest: z.string(),
  /** A digest of each device function's body, by name. */
  device: z.array(z.tuple([z.string(), z.string()])),
});

/** An object file with the host function and its call. */
export interface HostObject {
  /** The same for all builds that differ only in their device code. */
  readonly hostKey: string;
  readonly compiled: Compiled;
  readonly objectPath: string;
  /** The object's own device code. */
  readonly binary: Binary;
  /** Whether it was built from the source as that is now, line for line. */
  readonly isExact: boolean;
  /** The device functions and macros that have changed since it was built. */
  readonly changed: ReadonlySet<string>;
}

/** A failed build, with the errors that it found in the user's files. */
export class HostBuildFailure extends Failure {
  constructor(
    { problem }: Failure,
    readonly diagnostics: Diagnostic[],
    readonly compiler: Compiled['compiler'],
  ) {
    super(problem.kind, problem.cause, problem.remedy, problem.code);
  }
}

export interface HostTools extends HostBuildContext {
  readonly nvcc: string;
  readonly cache: Cache;
  /** The builds that are under way, by their host keys. The points of a sweep share them. */
  readonly building: Map<string, Promise<unknown>>;
  readonly onBuild: () => void;
}

export function objectDriver(
  { nvcc, search, environment }: HostTools,
  texts: readonly string[],
  language: 'cu' | 'c++' | 'c',
): CompilerDriver {
  const libraryHeaders = [...new Set(texts.flatMap(librariesUsedBy))].flatMap(
    (library) => findLibrary(library, search, environment)?.headers ?? [],
  );
  return nvccDriver(nvcc, environment, { hasDeviceCode: true, libraryHeaders, object: language });
}

export const textsOf = ({ file, tree }: TranslationUnit): string[] =>
  [file, ...tree.headers.values()].map(({ text }) => text);

/** Code may follow a block comment on its line. */
const withoutAnnotations = (text: string): string => text.replace(/@bench(?:(?!\*\/).)*/g, '');

/** One translation unit that may hold the host function, with the macros of one point. */
export class HostCode {
  readonly split: SplitCode;
  readonly parameterLists: readonly Parameter[][];
  private readonly whole: ReturnType<TranslationUnit['whole']>;
  private readonly sourceDigest: string;

  constructor(
    readonly translationUnit: TranslationUnit,
    private readonly owner: Pick<KernelCase, 'source' | 'kernel'> & { readonly statement: CallStatement },
    macros: ReadonlyMap<string, string>,
    private readonly tools: HostTools,
  ) {
    const own: File = { path: owner.source.file, text: owner.source.text };
    const { text, tree } = (this.whole = translationUnit.whole(macros, own));
    this.sourceDigest = digestOf([
      withoutAnnotations(text),
      Array.from(tree.headers, ([path, header]) =>
        path === own.path ? withoutAnnotations(header.text) : header.digest,
      ),
    ]);
    this.split = splitUnit(translationUnit, this.whole, tools.arch, this.sourceDigest);
    this.parameterLists = parameterListsOf(owner.statement.name, this.split.declarations);
  }

  /** The latest build of this host code, whose device code may be older than the source. */
  recall(code: CallCode, questions: readonly Question[]): HostObject | undefined {
    const { request, driver, hostKey } = this.taskFor(code, questions);
    const latest = this.tools.cache.read(hostKey, latestSchema)?.record;
    const compiled = latest && this.tools.compiler.recall(latest.compileKey, driver, request);
    if (!latest || !compiled) return undefined;
    const changed = changedSince(latest.device, this.split);
    const isExact = latest.sourceDigest === this.sourceDigest && changed.length === 0;
    return objectOf(compiled, hostKey, isExact, changed);
  }

  /** Like `recall`, but builds the code if there is no build, or with `isExact` if its device code is older. */
  async build(code: CallCode, questions: readonly Question[], isExact: boolean): Promise<HostObject> {
    const { compiler, cache, building, signal, onBuild } = this.tools;
    const { request, driver, hostKey } = this.taskFor(code, questions);
    if (!isExact) await building.get(hostKey)?.catch(() => undefined);
    const recalled = this.recall(code, questions);
    if (recalled && (recalled.isExact || !isExact)) return recalled;

    onBuild();
    const built = (async (): Promise<HostObject> => {
      let compiled = await compiler.compile(request, [driver], signal);
      if (!compiled.binary && failsInAssertion(compiled.log, this.translationUnit)) {
        const flags = { ...request.flags, nvcc: [...request.flags.nvcc, '-DNDEBUG'] };
        compiled = await compiler.compile({ ...request, flags }, [driver], signal);
      }
      const object = objectOf(compiled, hostKey, true, []);
      if (!object) throw this.explain(compiled, questions);
      const latest: z.infer<typeof latestSchema> = {
        compileKey: compiler.keyOf(object.objectPath),
        sourceDigest: this.sourceDigest,
        device: deviceDigestsOf(this.split),
      };
      await cache.withScratch((scratch) => cache.publish(scratch, hostKey, latest));
      return object;
    })();
    building.set(hostKey, built);
    return built;
  }

  private taskFor(
    code: CallCode,
    questions: readonly Question[],
  ): { request: CompileRequest; driver: CompilerDriver; hostKey: string } {
    const { translationUnit, split, tools, parameterLists } = this;
    const { file, flags } = translationUnit;
    const { text, tree } = this.whole;
    const isOverloaded = new Set(parameterLists.map(({ length }) => length)).size > 1;
    const call = callSource(code, this.owner.kernel, questions, isOverloaded);
    const needed = withoutInstantiations(text, this.owner.statement.name, split.declarations);
    const driver = objectDriver(tools, textsOf(translationUnit), 'cu');
    return {
      request: { file: file.path, source: needed + call, tree, arch: tools.arch, flags },
      driver,
      hostKey: digestOf([
        ...[file.path, ...hostSideOf(split, this.whole), call],
        ...[tools.arch, flags, optionsFileStamps(flags.nvcc), driver.identity],
      ]),
    };
  }

  private explain(compiled: Compiled, questions: readonly Question[]): Error {
    const { file, tree } = this.translationUnit;
    const { statement } = this.owner;
    const messages = readMessages(compiled.log);
    const first = firstError(compiled.log);
    this.tools.log(`${compiled.log.trimEnd()}\n`);
    if (first?.place?.file === CALL_FILE) {
      const hint = /kl_signature|cannot determine which instance/.test(first.text)
        ? `\`${statement.name}\` does not name one function. Write out all of a template's arguments.`
        : `\`${statement.name}\` cannot be called so: ${first.text.replace(/kl_call::/g, '').replace(/\.$/, '')}.`;
      return new AnnotationError(hint, statement);
    }
    const diagnostics = toDiagnostics(messages, (path, line) =>
      (path === file.path ? file : tree.headers.get(tidyPath(path)))?.text.split('\n', line).at(-1),
    ).filter((each) => each.file !== CALL_FILE);
    const errors = diagnostics.filter(({ severity }) => severity === 'error');
    return (
      (errors.length === 0 ? toAnnotationError(messages, questions) : undefined) ??
      new HostBuildFailure(
        explainFailure({ ...compiled, missing: [] }, errors),
        diagnostics,
        compiled.compiler,
      )
    );
  }
}

function objectOf(
  compiled: Compiled,
  hostKey: string,
  isExact: boolean,
  changed: readonly string[],
): HostObject | undefined {
  const { binary: object, log } = compiled;
  return (
    object && {
      ...{ hostKey, compiled, isExact, changed: new Set(changed), objectPath: object.path },
      binary: { ...object, path: join(dirname(object.path), DEVICE_BINARY), log },
    }
  );
}
