// PyTorch's extensions over the stand-ins. A call takes 40 us there, a kernel 23 more, and a slow one 20 more again.
import { execFileSync } from 'node:child_process';
import { readFileSync } from 'node:fs';
import { join } from 'node:path';
import { afterAll, describe, expect, test } from 'vitest';
import { python, toolkitPath } from '../../scripts/requirements';
import { warningKinds, type Bench, type BenchOptions } from '../support/bench';
import { commitAll } from '../support/git';
import { STAND_IN_ENVIRONMENT, standInBench } from '../support/standIn';

const bench = standInBench();
afterAll(() => bench.dispose());

async function run(file: string, options: BenchOptions = {}, own: Bench = bench) {
  const builds: string[] = [];
  const onProgress = (stage: string) => void (stage.startsWith('Building') && builds.push(stage));
  const result = await own.run(file, { ...options, onProgress });
  return { ...result, builds, us: Math.round(result.timing?.medianUs ?? NaN), why: result.message + own.log };
}

/** A module without PyTorch's headers, which builds in seconds. */
const BINDING = `#include <Python.h>
void go(int n);
static PyObject* call(PyObject*, PyObject* n) { go(PyLong_AsLong(n)); Py_RETURN_NONE; }
static PyMethodDef methods[] = {{"go", call, METH_O}, {}};
static PyModuleDef definition = {PyModuleDef_HEAD_INIT, "any", nullptr, -1, methods};
#define JOIN(a, b) a##b
#define INIT(name) JOIN(PyInit_, name)
PyMODINIT_FUNC INIT(TORCH_EXTENSION_NAME)() { return PyModule_Create(&definition); }
`;

const CUDA = `__device__ __noinline__ float acts_slow_going(float x) { return x * x; }
__device__ float weight;
template <typename T>
__global__ void in_extension(T* x, int n) {
  x[n] = x[0] + 1;
}
void go(int n) { in_extension<<<n, dim3(32, 2)>>>((float*)nullptr, n); }
`;
const SLOWER = ['x[0] + 1', 'acts_slow_going(x[0])'] as const;

const CALL = `# @bench x = torch.rand(64, device="cuda")
# @bench step(x)
def step(x):
    ext.go(len(x))
    return x + 1
`;

describe('a kernel in a string', () => {
  const TEXT = `import torch
from torch.utils.cpp_extension import load_inline
SOURCE = """
${CUDA}"""
BINDING = '''${BINDING}'''
ext = load_inline("inline", BINDING, SOURCE, no_implicit_headers=True)
${CALL}`;
  const file = bench.write('inline.py', TEXT);
  const edited = (from: string, to: string, options?: BenchOptions, own?: Bench) =>
    run(file, { kernel: 'in_extension', unsaved: { [file]: TEXT.replace(from, to) }, ...options }, own);

  test("is launched by the file's annotated call, and has its code on the file's lines", async () => {
    let ptx = '';
    const result = await edited('', '', { fingerprint: 'f', onCode: (code) => (ptx = code.ptx ?? '') });
    expect(result, result.why).toMatchObject({
      builds: ['Building inline, because its host code has no build yet'],
      us: 63,
      line: 7,
      launch: { instance: 'step(x)', grid: [64, 1, 1], block: [32, 2, 1] },
      resources: { registers: expect.any(Number) },
      environment: { compiler: { name: 'NVRTC', arch: 'sm_90' } },
    });
    expect(result.message).toMatch(/^step\(x\), which launches in_extension, takes/);
    const index = new RegExp(`\\.file\\s+(\\d+) "${file}"`).exec(ptx)?.[1];
    expect(ptx).toMatch(new RegExp(`\\.loc\\s+${index} 8 `));
  });

  test('runs an edit without a build, in turn with the kernel before it', async () => {
    const result = await edited(...SLOWER, { fingerprint: 'g', baseline: { kind: 'latest' } });
    expect(result, result.why).toMatchObject({
      builds: [],
      us: 83,
      baseline: {
        verdict: 'slower',
        times: { isAlternated: true, old: { medianUs: expect.closeTo(63, 0) } },
      },
    });
  });

  test('runs it in the function too, and in another process', async () => {
    expect(await edited(...SLOWER, { kernel: 'step' })).toMatchObject({ builds: [], us: 83 });
    const other = standInBench({}, { KERNEL_LENS_HOME: bench.environment.KERNEL_LENS_HOME });
    const result = await edited(...SLOWER, {}, other).finally(() => other.dispose());
    expect(result, result.why).toMatchObject({ builds: [], us: 83 });
  });

  test('is launched by its script if nothing is annotated, and an edit needs no new search', async () => {
    const script = (...edit: readonly [string, string]) => ({
      unsaved: {
        [file]:
          TEXT.replace(CALL, 'if __name__ == "__main__":\n    ext.go(7)\n    1 / 0\n').replace(...edit) +
          (edit[0] && '# The end.\n'),
      },
    });
    const first = await run(file, script('', ''));
    expect(first, first.why).toMatchObject({
      us: 63,
      launch: { origin: 'captured', instance: 'go(...)', grid: [7, 1, 1] },
      call: { site: { file, line: 23 } },
    });
    expect(await run(file, script(SLOWER[0], `\n${SLOWER[1]}`))).toMatchObject({
      builds: [],
      us: 83,
      call: { site: { line: 24 } },
    });
  });

  test('is otherwise reached by guessed tensors of the type that its function wants', async () => {
    const wrapper =
      'def step(x):\n    assert x.dtype == torch.float16\n    ext.go(x.shape[-1])\n    return x + 1\n';
    const result = await edited(CALL, wrapper, { set: ['n=48'] });
    expect(result, result.why).toMatchObject({
      us: 63,
      launch: { origin: 'inferred', grid: [48, 1, 1], arguments: [{ type: 'torch.float16' }] },
    });
  });

  test('gets vectors that fill the GPU', async () => {
    const result = await edited(
      CALL,
      'def add(x, bias):\n    assert x.shape == bias.shape\n    ext.go(len(x) >> 10)\n    return x + bias\n',
    );
    expect(result.launch?.grid, result.why).toEqual([1 << 14, 1, 1]);
  });

  test('that is read from a file has its edits and its lines there, and no fallback hides a failed build', async () => {
    const source = bench.write('read.cu', CUDA);
    const text = TEXT.replace(`"""\n${CUDA}"""`, `open("${source}").read()`).replace(
      /^ext = .*/m,
      'try: $&\nexcept Exception: ext = type("Fallback", (), {"go": abs})',
    );
    const reading = (cuda?: string) =>
      run(file, { unsaved: { [file]: text, ...(cuda && { [source]: cuda }) } });
    expect(await reading(CUDA.replace(...SLOWER))).toMatchObject({ builds: [], us: 83 });
    expect(await reading()).toMatchObject({ builds: [], us: 63 });
    bench.write(source, CUDA.replace(...SLOWER));
    expect(await reading()).toMatchObject({ builds: [], us: 83 });
    const { diagnostics, timing, why } = await reading(CUDA.replace('nullptr, n)', 'nullptr, m)'));
    expect([diagnostics, timing], why).toMatchObject([[{ file: source, line: 7 }], undefined]);
  });

  test('has an error on its line, and the old kernel is not timed', async () => {
    const { diagnostics, timing, builds, why } = await edited('x[0] + 1', 'x[0] + ');
    expect([diagnostics, timing, builds], why).toMatchObject([
      [{ file, line: 8, source: 'compiler' }],
      undefined,
      [],
    ]);
  });

  test('is built again for a module variable or for host code, and says why', async () => {
    const variable = await edited('x[0] + 1', 'weight');
    expect(variable, variable.why).toMatchObject({
      builds: [expect.stringContaining('uses a module variable')],
      us: 63,
    });
    const host = await edited('<<<n,', '<<<2 * n,');
    expect(host, host.why).toMatchObject({
      builds: ['Building inline, because its host code or its flags have changed'],
      launch: { grid: [128, 1, 1] },
    });
  });

  test('says so if the call does not launch it, and puts an error of host code on its line', async () => {
    expect(warningKinds(await edited('ext.go(len(x))', 'ext.go'))).toContain('kernel-not-launched');
    const { diagnostics, why } = await edited('nullptr, n)', 'nullptr, m)');
    expect(diagnostics, why).toMatchObject([{ file, line: 10, message: expect.stringContaining('"m"') }]);
  });
});

test("an edit to a header of `load` runs under the Python call, saved or not, and is among the result's files", async () => {
  const header = bench.write('loaded/kernel.cuh', CUDA);
  const sources = [
    bench.write('loaded/binding.cpp', BINDING),
    bench.write('loaded/a.cu', `#include "${header}"\n`),
  ];
  const file = bench.write(
    'loaded/use.py',
    `import torch\nfrom torch.utils.cpp_extension import load\next = load("loaded", ${JSON.stringify(sources)})\n${CALL}`,
  );
  const slower = CUDA.replace(...SLOWER);
  const first = await run(file, { unsaved: { [header]: slower } });
  expect([first.us, first.dependencies?.map((each) => each.file)], first.why).toEqual([
    83,
    expect.arrayContaining([header]),
  ]);
  expect(await run(file)).toMatchObject({ builds: [], us: 63 });
  commitAll(join(bench.folder, 'loaded'));
  bench.write(header, slower.replace('x[n]', 'x[n + 1]'));
  const { baseline, ...saved } = await run(file, { baseline: { kind: 'revision', revision: 'HEAD' } });
  expect(saved).toMatchObject({ builds: [], us: 83 });
  expect([baseline?.verdict, baseline?.isPartial], JSON.stringify(baseline)).toEqual(['slower', undefined]);
});

test('an extension that setuptools has built gets its edits without a build', async () => {
  const source = bench.write('installed/kernel.cu', CUDA);
  const folder = join(bench.folder, 'installed');
  const objects = join(folder, 'build/temp.linux');
  const script = `import os, sysconfig
from torch.utils import cpp_extension as e
flags = ["-DTORCH_EXTENSION_NAME=ready", "-I" + sysconfig.get_path("include")]
sources, objects = ["${bench.write('installed/binding.cpp', BINDING)}", "${source}"], ["${objects}/b.o", "${objects}/k.o"]
os.makedirs("${objects}")
e._write_ninja_file(**dict.fromkeys(e._write_ninja_file.__code__.co_varnames[:e._write_ninja_file.__code__.co_argcount]) | dict(
    path="${objects}/build.ninja", cflags=[*flags, "-fPIC"], sources=sources, objects=objects, with_cuda=True,
    cuda_cflags=[*flags, "-gencode=arch=compute_90,code=sm_90", "-Xcompiler=-fPIC", "--threads", "4"]))
assert not os.system("ninja -C ${objects} && g++ -shared ${objects}/*.o -l:libcudart.so.13 -o ${folder}/ready.so")`;
  execFileSync(python, ['-c', script], {
    env: { ...process.env, ...STAND_IN_ENVIRONMENT, CUDA_HOME: toolkitPath },
  });
  const file = bench.write('installed/use.py', `import torch\nimport ready as ext\n${CALL}`);
  const unsaved = { [source]: readFileSync(source, 'utf8').replace(...SLOWER) };
  const edited = await run(file, { unsaved });
  expect(edited, edited.why).toMatchObject({ builds: [], us: 83 });
  expect(await run(file)).toMatchObject({ builds: [], us: 63 });
  bench.write(source, CUDA.replace('in_extension<<<', 'for (int i = 0; i < 2; i++) in_extension<<<'));
  const rebuilt = await run(file);
  expect(rebuilt, rebuilt.why).toMatchObject({ builds: [expect.stringContaining('host code')], us: 86 });
});

test('without a GPU, a string is compiled as the file assembles it', async () => {
  const text = (value: string) => `from torch.utils.cpp_extension import load_inline
HEAD = "#define ROWS %d" % 48
BODY = f"""
__global__ void k(float* x) {{
  __shared__ float s[ROWS * {2 * 4}];
  s[threadIdx.x] = ${value}; __syncthreads(); *x = s[1];
}}"""
ext = load_inline("assembled", "", [HEAD, BODY])
`;
  const right = await bench.runPython(text('*x'), { inspectOnly: true });
  expect(right.resources?.staticSharedBytes, right.message).toBe(48 * 8 * 4);
  expect((await bench.runPython(text('y'), { inspectOnly: true })).diagnostics).toMatchObject([{ line: 6 }]);
});
