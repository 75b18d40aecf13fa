import { copyFileSync, cpSync, rmSync } from 'node:fs';
import { createRequire } from 'node:module';
import { availableParallelism } from 'node:os';
import { basename, join } from 'node:path';
import { build, type BuildOptions } from 'esbuild';
import { isFile } from '../extension/engine/files';
import { findOnPath, findToolchain } from '../extension/engine/toolchain';
import { DIST, ROOT, run } from './project';
import { installedTool } from './tools';

const GRAMMAR = ['web-tree-sitter/web-tree-sitter.wasm', 'tree-sitter-cuda/tree-sitter-cuda.wasm'];

async function bundle(): Promise<void> {
  const { resolve } = createRequire(join(ROOT, 'package.json'));
  const shared: BuildOptions = { absWorkingDir: ROOT, outdir: DIST, bundle: true, logLevel: 'warning' };
  await Promise.all([
    build({
      ...shared,
      platform: 'node',
      target: 'node20',
      // Inlines constants, which the trace reader's speed depends on. Names stay, for stack traces.
      minifySyntax: true,
      external: ['vscode'],
      // Their module builds need `import.meta`, which a bundle lacks.
      alias: { 'web-tree-sitter': resolve('web-tree-sitter'), tinyglobby: resolve('tinyglobby') },
      entryPoints: {
        extension: 'extension/editor/activation.ts',
        cli: 'extension/cli/main.ts',
        measure: 'extension/worker/measure.ts',
        traceThread: 'extension/engine/trace/thread.ts',
        compile: 'extension/worker/compile.ts',
        agent: 'extension/engine/launcher/agent.ts',
        tether: 'extension/engine/launcher/tether.ts',
      },
    }),
    build({
      ...shared,
      target: 'es2022',
      minify: true,
      entryPoints: {
        panel: 'webview/main.ts',
        trace: 'webview/trace/main.ts',
        report: 'webview/report/main.ts',
      },
    }),
  ]);
  for (const file of GRAMMAR) copyFileSync(join(ROOT, 'node_modules', file), join(DIST, basename(file)));
  rmSync(join(DIST, 'runner'), { recursive: true, force: true });
  cpSync(join(ROOT, 'extension/runner'), join(DIST, 'runner'), {
    recursive: true,
    filter: (path) => !path.endsWith('__pycache__'),
  });
}

/** The folder of the CUPTI headers that go with a cuda.h: beside it, in a toolkit's extras, or pip's. */
export function findCuptiHeaders(cudaHeaders: string | undefined): string | undefined {
  if (cudaHeaders === undefined) return undefined;
  return ['.', '../extras/CUPTI/include', '../../../extras/CUPTI/include', '../../cuda_cupti/include']
    .map((folder) => join(cudaHeaders, folder))
    .find((folder) => isFile(join(folder, 'cupti_activity.h')));
}

/** The folder that holds cuda.h. One with CUPTI's headers comes first. */
export function findCudaHeaders(): string | undefined {
  const folders = ['', installedTool('cuda') ?? ''].map(
    (toolkitPath) => findToolchain({ toolkitPath, sanitizerPath: '' }, process.env).headers,
  );
  return folders.find(findCuptiHeaders) ?? folders.find(Boolean);
}

/** What to install before the native worker can be built, if anything. */
export function missingForNative(): string | undefined {
  const has = (name: string): boolean => findOnPath(name, process.env).length > 0;
  if (process.platform !== 'linux') return 'use Linux';
  if (!has('make') || !(process.env.CXX ?? has('g++'))) return 'install make and g++';
  return findCudaHeaders() === undefined
    ? 'install the CUDA Toolkit, or set CUDA_HOME to a folder with include/cuda.h'
    : undefined;
}

/** Without the tools for the native worker, the rest is still built. */
export async function buildAll(): Promise<void> {
  await bundle();
  const missing = missingForNative();
  if (missing !== undefined) {
    console.error(`The native worker was not built: ${missing}.`);
    return;
  }
  const args = [
    '--silent',
    `--jobs=${availableParallelism()}`,
    '--directory',
    join(ROOT, 'native'),
    `CUDA_INCLUDE=${findCudaHeaders() ?? ''}`,
    `CUPTI_INCLUDE=${findCuptiHeaders(findCudaHeaders()) ?? ''}`,
  ];
  if (run('make', args) !== 0) throw new Error('The native worker failed to build.');
}
