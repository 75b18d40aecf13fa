// Links a host function's object, and the workspace's sources that it turns out to need, into a library.
import { readFileSync, statSync, symlinkSync, writeFileSync } from 'node:fs';
import { basename, dirname, join } from 'node:path';
import * as z from 'zod/mini';
import { firstProblemIn } from '../../../../core/compile/log';
import { CALL_ENTRY } from '../../../../core/hostFunction/code';
import { definesName, readSymbol } from '../../../../core/hostFunction/declaration';
import { needsStub, stubSource, undefinedIn } from '../../../../core/hostFunction/stubs';
import type { CallPlan } from '../../../../core/launch/plan';
import { librariesUsedBy } from '../../../../core/reference/hostCall';
import { Failure } from '../../../../core/result/failure';
import { digestOf } from '../../../store/cache';
import { entriesOf, isFile, stampOf } from '../../../system/files';
import { runTool, type ToolOutcome } from '../../../system/processes';
import { isHeader } from '../../../system/workspace';
import { findLibrary, findRuntime } from '../../../tools/toolchain';
import { COMPILE_TIMEOUT_MS } from '../compile/driver';
import { nvccVersion } from '../compile/nvcc';
import type { TranslationUnit } from '../compile/translationUnit';
import type { TranslationUnits } from '../compile/translationUnits';
import { objectDriver, textsOf, type HostTools } from './hostCode';

const LIBRARY = 'call.so';
/** A larger library has kernels of its own, such as PyTorch's operators, whose launches would go unseen. */
const MAX_PACKAGE_BYTES = 16 << 20;

export type Linked = Pick<CallPlan, 'library' | 'runtime' | 'packages' | 'cublas' | 'cublasLt'>;

export interface ObjectFile {
  readonly translationUnit: TranslationUnit;
  readonly path: string;
}

/** The nearest source of the workspace that defines a symbol, other than the `known` ones. */
export function findDefinition(
  symbol: string,
  around: TranslationUnits,
  known: readonly string[],
): TranslationUnit | undefined {
  const { name } = readSymbol(symbol);
  for (const file of around.matching(new RegExp(`\\b${name.replace(/\W/g, '\\$&')}\\b`)))
    if (!isHeader(file.path) && !known.includes(file.path) && definesName(file.text, name))
      return around.of(file);
  return undefined;
}

/** The smallest library beside the include folders that names a symbol, other than the `known` ones. */
export function findPackageLibrary(
  symbol: string,
  { flags }: TranslationUnit,
  known: readonly string[],
): string | undefined {
  const folders = new Set(flags.includePaths.map((folder) => join(dirname(folder), 'lib')));
  return [...folders]
    .flatMap((folder) => entriesOf(folder).map(({ name }) => join(folder, name)))
    .filter((path) => path.endsWith('.so') && !known.includes(path) && isFile(path))
    .map((path) => ({ path, sizeBytes: statSync(path).size }))
    .filter(({ sizeBytes }) => sizeBytes <= MAX_PACKAGE_BYTES)
    .sort((a, b) => a.sizeBytes - b.sizeBytes)
    .find(({ path }) => readFileSync(path).includes(`${symbol}\0`))?.path;
}

export async function compileSource(translationUnit: TranslationUnit, tools: HostTools): Promise<ObjectFile> {
  const { file, flags } = translationUnit;
  const { text, tree } = translationUnit.whole(new Map());
  const language = /\.c$/.test(file.path)
    ? 'c'
    : /\.cu$/i.test(file.path) || text.includes('__global__')
      ? 'cu'
      : 'c++';
  const request = { file: file.path, source: text, tree, arch: tools.arch, flags };
  const driver = objectDriver(tools, textsOf(translationUnit), language);
  const { binary, log } = await tools.compiler.compile(request, [driver], tools.signal);
  if (binary) return { translationUnit, path: binary.path };
  tools.log(`${log.trimEnd()}\n`);
  throw new Failure(
    'input',
    `The host function needs ${basename(file.path)}, which does not compile: ${firstProblemIn(log).replace(/\.$/, '')}.`,
    'Have the build write a compile_commands.json with its flags, or capture the kernel from its program.',
    'see-log',
  );
}

/** The first object has the call. Where several define a symbol, the first one's counts. */
export async function link(
  objects: readonly ObjectFile[],
  packages: string[],
  tools: HostTools,
): Promise<Linked> {
  const { nvcc, cache, search, environment, signal } = tools;
  const texts = objects.flatMap(({ translationUnit }) => textsOf(translationUnit));
  const major = parseInt(await nvccVersion(nvcc, environment, signal));
  const runtime = findRuntime(major, search, environment);
  if (runtime === undefined)
    throw new Failure(
      'machine',
      `A host function needs libcudart.so.${major}, which was not found.`,
      "Install the whole CUDA Toolkit, or conda-forge's `cuda-cudart`.",
    );
  const used = [...new Set(texts.flatMap(librariesUsedBy))];
  const pathOf = (name: string): string | undefined => {
    const wanted = used.find((library) => library.name === name);
    return wanted && findLibrary(wanted, search, environment)?.library;
  };
  const key = digestOf([LIBRARY, objects.map(({ path }) => path), packages.map(stampOf), stubSource([''])]);
  if (!cache.read(key, z.object({})))
    await cache.withScratch(async (scratch) => {
      await linkIn(scratch, objects, packages, texts, tools);
      cache.publish(scratch, key, {});
    });
  return {
    library: join(cache.entryFolder(key), LIBRARY),
    runtime,
    packages,
    cublas: pathOf('cublas'),
    cublasLt: pathOf('cublasLt'),
  };
}

async function linkIn(
  folder: string,
  objects: readonly ObjectFile[],
  packages: readonly string[],
  texts: readonly string[],
  { nvcc, environment, signal, log }: HostTools,
): Promise<void> {
  // nvcc hands its arguments to a shell, so it gets only names of our own making.
  const names = [...objects.map(({ path }) => path), ...packages].map((path, i) => {
    const name = `input${i}.${i < objects.length ? 'o' : 'so'}`;
    symlinkSync(path, join(folder, name));
    return name;
  });
  // With one export, the linker drops whatever the call cannot reach.
  writeFileSync(join(folder, 'exports.map'), `{ global: ${CALL_ENTRY}; local: *; };\n`);
  const hostCompiler = objects[0]?.translationUnit.flags.nvcc.filter((flag) =>
    /^--?(?:ccbin|compiler-bindir)=/.test(flag),
  );
  const run = (...more: string[]): Promise<ToolOutcome> =>
    runTool(
      nvcc,
      [
        ...(hostCompiler ?? []),
        ...['-shared', '-cudart=none', '-cudadevrt=none', '--no-device-link', '-Xcompiler=-fPIC,-pthread'],
        '-Xlinker=--gc-sections,--no-demangle,--version-script=exports.map,-z,muldefs,-z,lazy',
        ...['-o', LIBRARY, ...names, ...more, '-ldl'],
      ],
      {
        environment: { ...environment, LC_ALL: 'C', TMPDIR: '.' },
        folder,
        signal,
        timeoutMs: COMPILE_TIMEOUT_MS,
      },
    );
  // The first link only lists what is missing.
  const missing = undefinedIn((await run('-Xlinker=-z,defs')).output);
  const isCalled = (name: string): boolean =>
    texts.some((text) => new RegExp(`\\b${name.replace(/\W/g, '\\$&')}\\s*\\(`).test(text));
  writeFileSync(
    join(folder, 'stubs.cpp'),
    stubSource(missing.filter((symbol) => needsStub(symbol, isCalled))),
  );
  const { succeeded, output } = await run('stubs.cpp');
  if (succeeded) return;
  log(`${output.trimEnd()}\n`);
  throw new Failure(
    'compile',
    `nvcc cannot link the host function: ${firstProblemIn(output).replace(/\.$/, '')}.`,
    'The log has the full output.',
    'see-log',
  );
}
