import {
  existsSync,
  mkdirSync,
  mkdtempSync,
  readFileSync,
  realpathSync,
  rmSync,
  symlinkSync,
  utimesSync,
  writeFileSync,
} from 'node:fs';
import { tmpdir } from 'node:os';
import { dirname, join } from 'node:path';
import { afterAll, describe, expect, onTestFinished, test } from 'vitest';
import { sortFlags } from '../../extension/core/compile/flags';
import { parseSettings } from '../../extension/core/settings';
import { Cache, cacheFolder, digestOf } from '../../extension/engine/store/cache';
import { missingAddon } from '../../extension/engine/system/platform';
import { findCompilers, findLibrary } from '../../extension/engine/tools/toolchain';
import { findToolchain } from '../../scripts/toolchain';
import { DEFAULT_LIMIT_MIB } from '../../extension/engine/store/historyFolders';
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

  /** The files of NVIDIA's wheels, as cuda-pathfinder lists them. */
  function installWheels(prefix: string, release: string): { library: string; includePaths: string[] } {
    const major = parseInt(release);
    const part = (name: string): string =>
      `${prefix}/lib/python3.11/site-packages/nvidia/${major < 13 ? name : `cu${major}`}`;
    touch(`${part('cuda_nvrtc')}/lib/libnvrtc-builtins.so.${release}`);
    return {
      library: touch(`${part('cuda_nvrtc')}/lib/libnvrtc.so.${major === 11 ? '11.2' : major}`),
      includePaths: [dirname(touch(`${part('cuda_runtime')}/include/cuda_fp16.h`))],
    };
  }
  const nvrtcsFor = (search: object, environment = {}) =>
    findCompilers({ ...none, ...search }, environment).nvrtcs.filter(({ library }) =>
      library.startsWith(root),
    );

  test.each(['12.4', '13.0'])("pip's CUDA %s is found in the folder's .venv", (release) => {
    const wheels = installWheels(`project${release}/.venv`, release);
    expect(nvrtcsFor({ folder: join(root, `project${release}`) })).toEqual([{ ...wheels, release }]);
  });

  test('the chosen interpreter may be given as a file, a link, an environment or a command', () => {
    const expected = [{ ...installWheels('chosen', '12.8'), release: '12.8' }];
    const python = touch('chosen/bin/python3.11');
    const link = join(dirname(touch('links/bin/other')), 'python');
    symlinkSync(python, link);
    for (const pythonPath of [python, link, join(root, 'chosen'), 'python3.11'])
      expect(nvrtcsFor({ pythonPath }, { PATH: dirname(python) }), pythonPath).toEqual(expected);
  });

  test('CUDA 12 and 13 in one environment each keep their own headers', () => {
    const [older, newer] = ['12.9', '13.0'].map((release) => ({
      ...installWheels('both', release),
      release,
    }));
    expect(nvrtcsFor({}, { VIRTUAL_ENV: join(root, 'both') })).toEqual([newer, older]);
  });

  test("CUDA 11's NVRTC is known by its release, though its name says 11.2, and is not taken", () => {
    installWheels('eleven', '11.8');
    const toolkitPath = join(root, 'eleven/lib/python3.11/site-packages/nvidia');
    expect(nvrtcsFor({ toolkitPath })).toMatchObject([{ release: '11.8' }]);
    expect(findToolchain({ ...none, toolkitPath }, {}).nvrtc).toBeUndefined();
  });

  test('a library comes from the installation of the compiler that is in use', () => {
    const [, second] = ['home', 'home/inner'].map((name) => {
      touch(`${name}/include/cublas_v2.h`);
      return touch(`${name}/lib64/libcublas.so.12`);
    });
    const cublas = { title: 'cuBLAS', name: 'cublas', header: 'cublas_v2.h' } as Parameters<
      typeof findLibrary
    >[0];
    const environment = { CUDA_HOME: join(root, 'home'), CUDA_PATH: join(root, 'home/inner') };
    expect(findLibrary(cublas, { ...none, beside: touch('home/inner/bin/nvcc') }, environment)?.library).toBe(
      second,
    );
  });

  function actAsArm(): void {
    const own = Object.getOwnPropertyDescriptor(process, 'arch')!;
    Object.defineProperty(process, 'arch', { ...own, value: 'arm64' });
    onTestFinished(() => void Object.defineProperty(process, 'arch', own));
  }

  test.each(['lib/aarch64-linux-gnu', 'targets/sbsa-linux/lib', 'targets/aarch64-linux/lib'])(
    'on arm64, NVRTC is taken from %s and never from the folder for x86-64',
    (folder) => {
      actAsArm();
      const prefix = `arm-${folder.replaceAll('/', '-')}`;
      touch(`${prefix}/targets/x86_64-linux/lib/libnvrtc.so.12`);
      const library = touch(`${prefix}/${folder}/libnvrtc.so.12`);
      expect(nvrtcsFor({ toolkitPath: join(root, prefix) })).toMatchObject([{ library }]);
    },
  );

  test('on arm64, the package to install is that for arm64', () => {
    actAsArm();
    expect(missingAddon({ distFolder: root, environment: {}, log: () => undefined })?.message).toContain(
      'linux-arm64',
    );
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
