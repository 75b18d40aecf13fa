import {
  existsSync,
  mkdirSync,
  mkdtempSync,
  readFileSync,
  realpathSync,
  rmSync,
  utimesSync,
  writeFileSync,
} from 'node:fs';
import { tmpdir } from 'node:os';
import { dirname, join } from 'node:path';
import { afterAll, describe, expect, test } from 'vitest';
import { sortFlags } from '../../extension/core/compile/flags';
import { parseSettings } from '../../extension/core/settings';
import { Cache, cacheFolder, digestOf } from '../../extension/engine/cache';
import { findToolchain } from '../../extension/engine/toolchain';
import { DEFAULT_LIMIT_MIB } from '../../extension/engine/history/folders';
import { ROOT } from '../../scripts/project';

const root = realpathSync(mkdtempSync(join(tmpdir(), 'kernel-lens-setup-')));
afterAll(() => rmSync(root, { recursive: true }));

function touch(path: string): string {
  mkdirSync(dirname(join(root, path)), { recursive: true });
  writeFileSync(join(root, path), '');
  return join(root, path);
}

describe('finding the toolkit', () => {
  const none = { toolkitPath: '', sanitizerPath: '' };
  const nvcc = Object.fromEntries(
    ['setting', 'home', 'path', 'onPath', 'conda'].map((name) => [name, touch(`${name}/bin/nvcc`)]),
  );
  const variables = {
    CUDA_HOME: join(root, 'home'),
    CUDA_PATH: join(root, 'path'),
    PATH: join(root, 'onPath/bin'),
    CONDA_PREFIX: join(root, 'conda'),
  };

  test('the setting comes first, then CUDA_HOME, CUDA_PATH, PATH and conda', () => {
    const found = [0, 1, 2, 3].map(
      (unset) => findToolchain(none, Object.fromEntries(Object.entries(variables).slice(unset))).nvcc,
    );
    expect(found).toEqual([nvcc.home, nvcc.path, nvcc.onPath, nvcc.conda]);
    expect(findToolchain({ ...none, toolkitPath: join(root, 'setting') }, variables).nvcc).toBe(nvcc.setting);
  });

  test('a wrong setting finds nothing, and no other toolkit stands in', () => {
    expect(findToolchain({ ...none, toolkitPath: join(root, 'nowhere') }, variables)).toEqual({});
  });

  test.each([
    ['12', 'cuda_nvrtc', 'cuda_runtime'],
    ['13', 'cu13', 'cu13'],
  ])("pip's packages of CUDA %s give NVRTC with its headers", (major, libraryPart, headerPart) => {
    const packages = `venv${major}/lib/python3.12/site-packages/nvidia`;
    const library = touch(`${packages}/${libraryPart}/lib/libnvrtc.so.${major}`);
    const includePaths = [dirname(touch(`${packages}/${headerPart}/include/cuda_fp16.h`))];
    expect(findToolchain(none, { VIRTUAL_ENV: join(root, `venv${major}`) }).nvrtc).toEqual({
      library,
      includePaths,
    });
  });
});

test('flags as people write them for nvcc are sorted, and NVRTC is spared the host-only ones', () => {
  const flags = [
    '-O3 --use_fast_math',
    '-Xptxas',
    '-O2',
    '-I/my includes',
    '-isystem',
    '/sys',
    '-D',
    'A=1',
    '-gencode arch=compute_89,code=sm_89',
    '-Xcompiler=-fPIC',
  ];
  expect(sortFlags(flags)).toEqual({
    includePaths: ['/my includes', '/sys'],
    forcedIncludes: [],
    defines: ['A=1'],
    archs: ['sm_89'],
    nvcc: ['-O3', '--use_fast_math', '-Xptxas=-O2', '-Xcompiler=-fPIC'],
    nvrtc: ['--use_fast_math', '-Xptxas=-O2'],
  });
});

describe('settings', () => {
  test('each is described, and an untrusted workspace can give none that names a program, a path or a flag', () => {
    const { contributes, capabilities } = JSON.parse(readFileSync(join(ROOT, 'package.json'), 'utf8'));
    const all = Object.entries<Record<string, unknown>>(contributes.configuration.properties);
    const free = all.filter(
      ([, { type, enum: values, pattern }]) => (type === 'string' || type === 'array') && !values && !pattern,
    );
    const { restrictedConfigurations } = capabilities.untrustedWorkspaces;
    expect(all.filter(([, { markdownDescription }]) => !markdownDescription)).toEqual([]);
    // It only picks a row of a table.
    expect(free.map(([name]) => name).filter((name) => !restrictedConfigurations.includes(name))).toEqual([
      'kernelLens.assumedGpu',
    ]);
  });

  test('the manifest offers every setting, with the same default', () => {
    const { properties } = JSON.parse(readFileSync(join(ROOT, 'package.json'), 'utf8')).contributes
      .configuration;
    const offered = Object.entries<{ default: unknown }>(properties).map(([name, { default: value }]) => [
      name.replace('kernelLens.', ''),
      value,
    ]);
    expect(Object.fromEntries(offered)).toEqual({ ...parseSettings({}), historyLimitMib: DEFAULT_LIMIT_MIB });
  });

  test.each([
    [{ arch: '9.0' }, 'arch must look like sm_90'],
    [{ gpu: 0.5 }, 'gpu must be a whole number'],
    [{ budgetSeconds: NaN }, 'budgetSeconds must be from'],
    [{ flags: '-O3' }, 'flags must be a list'],
  ])('%j is refused by name', (given, message) => {
    expect(() => parseSettings(given)).toThrow(message);
  });
});

describe('the cache', () => {
  test('KERNEL_LENS_HOME moves it from its XDG folder', () => {
    const environments = [
      { HOME: '/h' },
      { HOME: '/h', XDG_CACHE_HOME: '/x' },
      { XDG_CACHE_HOME: '/x', KERNEL_LENS_HOME: '/k' },
    ];
    expect(environments.map(cacheFolder)).toEqual(['/h/.cache/kernel-lens', '/x/kernel-lens', '/k/cache']);
  });

  test('pruning drops the entries used longest ago, but no fresh one and no stranger', async () => {
    const cache = new Cache(join(root, 'cache'));
    const hoursAgo = [0, 0.5, 5, 6];
    for (const hours of hoursAgo)
      await cache.withScratch((scratch) => cache.publish(scratch, digestOf(hours), {}));
    const stranger = touch('cache/notes/mine.txt');
    const paths = [...hoursAgo.map((hours) => cache.entryFolder(digestOf(hours))), dirname(stranger)];
    paths.forEach((path, i) => utimesSync(path, 0, Date.now() / 1000 - 3600 * (hoursAgo[i] ?? 99)));
    cache.prune(3);
    expect(paths.map(existsSync)).toEqual([true, true, true, false, true]);
    cache.prune(1);
    expect(paths.map(existsSync)).toEqual([true, true, false, false, true]);
  });
});
