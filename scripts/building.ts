import { copyFileSync, cpSync, existsSync, rmSync, writeFileSync } from 'node:fs';
import { createRequire } from 'node:module';
import { basename, join } from 'node:path';
import { build, type BuildOptions, type Plugin } from 'esbuild';
import { buildNative, missingForNative } from './nativeBuild';
import { noticesOf } from './notices';
import { DIST, ROOT } from './project';

/** The libraries load these from beside the bundle. */
const WEB_ASSEMBLY = [
  'web-tree-sitter/web-tree-sitter.wasm',
  'tree-sitter-cuda/tree-sitter-cuda.wasm',
  'node-sqlite3-wasm/dist/node-sqlite3-wasm.wasm',
];

/**
 * The engine's index exports all of the engine. Its modules are imported only for their exports, which this
 * tells esbuild, so that a bundle leaves out those that it does not use.
 */
const DROP_UNUSED_MODULES: Plugin = {
  name: 'drop-unused-modules',
  setup(bundler) {
    bundler.onResolve({ filter: /^\./ }, ({ path, resolveDir }) => {
      const base = join(resolveDir, path);
      const file = [`${base}.ts`, join(base, 'index.ts')].find((candidate) => existsSync(candidate));
      const isLibrary = ['core', 'engine'].some((folder) =>
        file?.startsWith(join(ROOT, 'extension', folder, '/')),
      );
      return file !== undefined && isLibrary ? { path: file, sideEffects: false } : undefined;
    });
  },
};

export async function bundle(): Promise<void> {
  const { resolve } = createRequire(join(ROOT, 'package.json'));
  const shared: BuildOptions = {
    absWorkingDir: ROOT,
    outdir: DIST,
    bundle: true,
    logLevel: 'warning',
    metafile: true,
  };
  const built = await Promise.all([
    build({
      ...shared,
      platform: 'node',
      target: 'node20',
      // Inlines constants, which the trace reader's speed depends on. Names stay, for stack traces.
      minifySyntax: true,
      external: ['vscode'],
      plugins: [DROP_UNUSED_MODULES],
      // These packages' ES module builds need `import.meta`, which a bundle lacks.
      alias: { 'web-tree-sitter': resolve('web-tree-sitter'), tinyglobby: resolve('tinyglobby') },
      entryPoints: {
        extension: 'extension/editor/activation.ts',
        cli: 'extension/cli/main.ts',
        cliFull: 'extension/cli/fullProgram.ts',
        cliTrace: 'extension/cli/traceProgram.ts',
        measure: 'extension/worker/measure.ts',
        traceThread: 'extension/engine/trace/thread.ts',
        differenceThread: 'extension/engine/trace/difference/thread.ts',
        rankThread: 'extension/engine/trace/ranks/thread.ts',
        compile: 'extension/worker/compile.ts',
        agent: 'extension/engine/gpu/launcher/agent.ts',
        supervisor: 'extension/engine/gpu/launcher/supervisor.ts',
      },
    }),
    build({
      ...shared,
      target: 'es2022',
      minify: true,
      entryPoints: {
        panel: 'webview/main.ts',
        trace: 'webview/trace/main.ts',
        difference: 'webview/difference/main.ts',
        ranks: 'webview/ranks/main.ts',
        report: 'webview/report/main.ts',
      },
    }),
  ]);
  const inputs = built.flatMap(({ metafile }) => Object.keys(metafile?.inputs ?? {}));
  writeFileSync(join(DIST, 'THIRD-PARTY-NOTICES.txt'), noticesOf(inputs));
  for (const file of WEB_ASSEMBLY) copyFileSync(join(ROOT, 'node_modules', file), join(DIST, basename(file)));
  copyFileSync(join(ROOT, 'native/kernels/counting.ptx'), join(DIST, 'counting.ptx'));
  rmSync(join(DIST, 'runner'), { recursive: true, force: true });
  cpSync(join(ROOT, 'extension/runner'), join(DIST, 'runner'), {
    recursive: true,
    filter: (path) => !path.endsWith('__pycache__'),
  });
}

/** Without the tools for the native worker, the rest is still built. */
export async function buildAll(): Promise<void> {
  await bundle();
  const missing = missingForNative();
  if (missing === undefined) buildNative();
  else console.error(`The native worker was not built: ${missing}.`);
}
