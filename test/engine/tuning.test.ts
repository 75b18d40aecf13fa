// On the stand-in a `tunable` kernel takes 20 µs with 128 or 256 threads, and 30 µs otherwise. A `picky` one
// takes 15 µs with 64 threads, where its output is wrong, and faults with 32.
import { readdirSync, readFileSync, writeFileSync } from 'node:fs';
import { join } from 'node:path';
import { afterAll, expect, onTestFinished, test, vi } from 'vitest';
import type { TakeSamples } from '../../extension/core/statistics/rounds';
import { measure } from '../../extension/core/statistics/sampling';
import type { Sweep } from '../../extension/core/sweep/sweep';
import { readDocument, writeSweep } from '../../extension/core/result/document';
import { effectsOf } from '../../extension/core/tuning/effects';
import { wordSweep } from '../../extension/core/sweep/wording';
import { canApply, winnersOf } from '../../extension/core/tuning/wording';
import { saveEdits } from '../../extension/engine';
import * as alternation from '../../extension/engine/backends/cuda/alternation';
import { standInBench } from '../support/standIn';

const bench = standInBench();
afterAll(() => bench.dispose());

const kernel = (name: string, variables: string) => `// @bench ${variables}
// @bench ${name}<<<cdiv(n, block), block>>>(n, rand(n), zeros(n))
__global__ void ${name}(int n, const float* x, float* y) {
  y[blockIdx.x * blockDim.x + threadIdx.x] = x[n - 1];
}
`;
let count = 0;
const write = (text: string) => bench.write(`tuned${count++}.cu`, text);
const blocksOf = ({ results }: Sweep) => results.map(({ point }) => point!.at.block);
const BLOCKS = 'n = 4096; block = sweep(512, 32, 64, 128, 1024)';

test('a faster point whose output differs from the start cannot win, and the winner is timed against the start', async () => {
  const sweep = await bench.tune(write(kernel('tunable_picky', BLOCKS)), { settings: { memcheck: true } });
  const [winner] = winnersOf(sweep);
  expect([sweep.state, winner?.values, winner?.variables.n]).toEqual(['finished', { block: 128 }, 4096]);
  expect(winner!.speedupInterval![0]).toBeGreaterThan(1.45);
  expect(winner!.speedupInterval![1]).toBeLessThan(1.55);
  expect(sweep.results.find(({ point }) => point!.at.block === 64)!.output.verdict).toBe('mismatch');
  expect(wordSweep(sweep).headline).toMatch(
    /^block = 128 wins: 20.0 µs, 1.50× as fast as the start \(.*matches the start's and memcheck is clean.*block \(\+(?:50|49.\d)%\).*1 faster point was passed over.*tried 5 of 5 combinations. 1 of them/,
  );
});

test('with a reference, a start that is wrong loses to a slower point that is right', async () => {
  const text =
    kernel('tunable_picky', 'n = 4096; block = sweep(64, 512, 256); reference = plain') +
    kernel('plain', 'n = 4096; block = 128');
  const sweep = await bench.tune(write(text));
  expect(winnersOf(sweep)).toMatchObject([{ values: { block: 256 }, speedup: undefined }]);
  expect(sweep.results[winnersOf(sweep)[0]!.result]!.output.verdict).toBe('match');
});

test('a start that fails, and has no reference, ends the tuning with the reason', async () => {
  const sweep = await bench.tune(write(kernel('tunable_picky', 'n = 4096; block = sweep(32, 128)')));
  expect([sweep.results.length, winnersOf(sweep), sweep.problem?.kind]).toEqual([1, [], 'fault']);
});

test('the start wins if nothing is clearly faster', async () => {
  const sweep = await bench.tune(write(kernel('tunable', 'n = 4096; block = sweep(256, 128, 64)')));
  expect(winnersOf(sweep)).toMatchObject([{ values: { block: 256 }, isStart: true, speedup: 1 }]);
});

test('each problem size has its own winner, and a smaller size is no speed-up', async () => {
  const file = write(kernel('tunable', 'block = sweep(64, 128); n = sweep(8192, 1024)'));
  expect(winnersOf(await bench.tune(file)).map(({ problem, values }) => [problem, values])).toEqual([
    [{ n: 8192 }, { block: 128 }],
    [{ n: 1024 }, { block: 128 }],
  ]);
});

test('axes that only set the size get others proposed beside them', async () => {
  const sweep = await bench.tune(write(kernel('tunable', 'block = 64; n = sweep(8192, 1024)')));
  expect(winnersOf(sweep).map(({ problem, speedup }) => [problem.n, speedup?.toFixed(1)])).toEqual([
    [8192, '1.5'],
    [1024, '1.5'],
  ]);
});

const SPARE = ['a', 'b', 'c', 'd'].map((name) => `${name} = sweep(steps(1, 30, 1))`).join('; ');
const LARGE = `n = 4096; block = sweep(512, 64, 128, 1024); ${SPARE}; where = a + b != 2 && c <= d`;

test('a space of millions is searched within its budget, keeps to `where`, and is the same for a seed', async () => {
  const file = write(kernel('tunable', LARGE));
  const tune = (seed: number) => bench.tune(file, { budget: { evaluations: 9 }, seed, isFresh: true });
  const [first, again] = [await tune(1), await tune(1)];
  const places = [first, again].map(({ results }) => results.map(({ point }) => point!.at));
  expect([first.tuning!.combinations, first.results.length]).toEqual([4 * 30 ** 4, 9]);
  expect(places[0]![0]).toEqual({ block: 512, a: 1, b: 2, c: 1, d: 1 });
  expect(places.flat().filter(({ a, b, c, d }) => +a! + +b! === 2 || c! > d!)).toEqual([]);
  expect(places[1]).toEqual(places[0]);
});

test('a tuning that is stopped names no winner, and the next goes on from it until the code changes', async () => {
  const text = kernel('tunable', 'n = 4096; block = sweep(steps(512, 640, 16), 128)');
  const file = write(text);
  const stop = new AbortController();
  const stopped = await bench.tune(file, {
    signal: stop.signal,
    onUpdate: ({ results }) => results.length === 7 && stop.abort(),
  });
  expect([stopped.state, winnersOf(stopped)]).toEqual(['cancelled', []]);
  expect(wordSweep(stopped).headline).toMatch(/leads so far.*stopped before a winner was checked/);

  const continued = await bench.tune(file);
  // The start and the three fastest are timed again.
  expect(blocksOf(continued).filter((block) => blocksOf(stopped).includes(block)).length).toBeLessThanOrEqual(
    4,
  );
  expect([continued.tuning!.earlierCount, winnersOf(continued)[0]?.values]).toEqual([7, { block: 128 }]);

  writeFileSync(file, text.replace('n - 1', 'n - 2'));
  const edited = await bench.tune(file, { budget: { evaluations: 2 } });
  expect([edited.tuning!.earlierCount, blocksOf(edited)]).toEqual([0, [512, 128]]);
});

test('without axes it proposes some, and after the winner is applied Benchmark runs it', async () => {
  const file = write(kernel('tunable', 'n = 4096; block = 512').replaceAll('\n', '\r\n'));
  const sweep = await bench.tune(file);
  const { block } = winnersOf(sweep)[0]!.values;
  expect([128, 256]).toContain(block);
  const { benchmark, ...conditions } = bench.requestFor(file);
  expect(saveEdits(await bench.engine.editsForTuning(benchmark, sweep, conditions), sweep)).toEqual([file]);
  expect(readFileSync(file, 'utf8')).toContain(`block = ${block}\r\n`);
  expect((await bench.run(file)).launch!.block).toEqual([block, 1, 1]);
});

test('a faster point whose output cannot be compared does not win', async () => {
  const text = kernel('tunable', 'n = 4096; block = sweep(512, 128)').replace('float* y', 'Pair* y');
  const sweep = await bench.tune(
    write(`struct Pair { int count; float sum; };\n${text.replace('] =', '].sum =')}`),
  );
  expect(winnersOf(sweep)).toMatchObject([{ isStart: true }]);
  expect(wordSweep(sweep).headline).toMatch(
    /^No point was shown to be both right and clearly faster.*1 faster point was passed over.*taken to be right/,
  );
  expect(wordSweep(sweep).headline).not.toContain('matches');
});

test('a match that leaves out a buffer wins only if the annotation says which output counts', async () => {
  // A kernel on the stand-in writes one buffer, so the note about a second one is added here.
  const { alternateBuilds } = alternation;
  const spy = vi.spyOn(alternation, 'alternateBuilds').mockImplementation(async (...given) => ({
    ...(await alternateBuilds(...given))!,
    notes: ['Not every buffer that it writes was compared.'],
  }));
  onTestFinished(() => spy.mockRestore());
  const tune = (more: string) =>
    bench.tune(write(kernel('tunable', `n = 4096; block = sweep(512, 128)${more}`)));
  expect(winnersOf(await tune(''))).toMatchObject([{ isStart: true }]);
  expect(wordSweep(await tune('; output = y')).headline).toMatch(
    /^block = 128 wins.*as far as it was compared/,
  );
});

test('if the fastest points of an earlier run are found wrong now, its next fastest are tried again', async () => {
  const file = write(kernel('tunable_picky', 'n = 4096; block = sweep(512, 64, 128); a = sweep(1, 2, 3)'));
  // In the first run, the wrong points with 64 threads go unnoticed.
  const { alternateBuilds } = alternation;
  const spy = vi.spyOn(alternation, 'alternateBuilds').mockImplementation(async (...given) => ({
    ...(await alternateBuilds(...given))!,
    output: { verdict: 'match' },
  }));
  onTestFinished(() => spy.mockRestore());
  expect(winnersOf(await bench.tune(file))[0]?.values.block).toBe(64);
  spy.mockRestore();
  const continued = await bench.tune(file);
  expect([continued.tuning!.earlierCount, winnersOf(continued)[0]?.values.block]).toEqual([9, 128]);
});

test('a point in which memcheck finds an error is never shown as the leader, and nothing wins if all have one', async () => {
  const headlines: string[] = [];
  const sweep = await bench.tune(write(kernel('tunable_past_end', 'n = 4096; block = sweep(512, 128)')), {
    settings: { memcheck: true },
    onUpdate: (update) => {
      if (update.results[1]?.memcheck.verdict === 'errors') headlines.push(wordSweep(update).headline);
    },
  });
  expect(headlines.length).toBeGreaterThan(0);
  expect(headlines.filter((text) => text.includes('block = 128'))).toEqual([]);
  expect([sweep.state, winnersOf(sweep), wordSweep(sweep).tone]).toEqual(['finished', [], 'bad']);
});

test('a later size whose start fails is not searched, is named, and keeps the others from being applied', async () => {
  const axes = 'n = sweep(4096, 1024); block = sweep(32, 512, 128); where = n == 1024 || block != 32';
  const sweep = await bench.tune(write(kernel('tunable_picky', axes)));
  expect(blocksOf(sweep)).toEqual([512, 128, 32]);
  expect([winnersOf(sweep).length, canApply(sweep), wordSweep(sweep).tone]).toEqual([1, false, 'bad']);
  expect(wordSweep(sweep).headline).toMatch(/^At n = 1024, no point was shown.*The start does not count/);
});

test('sizes that the budget does not reach are counted, and not tried', async () => {
  const file = write(kernel('tunable', 'n = sweep(4096, 2048, 1024); block = sweep(512, 128)'));
  const sweep = await bench.tune(file, { budget: { evaluations: 2 } });
  expect([sweep.results.length, canApply(sweep)]).toEqual([2, false]);
  expect(wordSweep(sweep).headline).toMatch(
    /no point was compared with the start.*before 1 more problem size/,
  );
  const timed = await bench.tune(file, { budget: { seconds: 1e-9 } });
  expect([timed.state, timed.results.length, canApply(timed)]).toEqual(['finished', 1, false]);
  expect(readDocument(writeSweep(sweep), 'saved').sweep?.tuning).toEqual(sweep.tuning);
});

test('the start is the first point that a `where` keeps, even if only the compiler knows which', async () => {
  const axes = 'n = 4096; block = sweep(64, 512, 128); where = block >= LEAST';
  const sweep = await bench.tune(write(`constexpr int LEAST = 2 * 64;\n${kernel('tunable', axes)}`));
  expect([blocksOf(sweep), winnersOf(sweep)[0]?.values]).toEqual([[512, 128], { block: 128 }]);
});

test('an error inside an axis is reported at its line', async () => {
  const sweep = await bench.tune(write(`\n${kernel('tunable', 'n = 4096; block = sweep(steps(1, 9, 0))')}`));
  expect(sweep.problem).toMatchObject({ kind: 'input', cause: 'The annotation has an error on line 2.' });
  expect(sweep.results[0]?.diagnostics).toMatchObject([{ line: 2, source: 'annotation' }]);
});

test('a secret value of an axis is in neither the result nor the stored trials, and its mask is never applied', async () => {
  const axes = 'n = 4096; define.API_KEY = sweep(48151623, 42108642); block = sweep(512, 128)';
  const file = write(kernel('tunable', axes));
  const sweep = await bench.tune(file);
  const home = join(bench.folder, 'home');
  const stored = readdirSync(home, { recursive: true, encoding: 'utf8' })
    .filter((name) => name.endsWith('.json'))
    .map((name) => readFileSync(join(home, name), 'utf8'))
    .filter((text) => text.includes('"trials"') && text.includes('API_KEY'));
  expect(stored).toHaveLength(1);
  expect(writeSweep(sweep) + stored.join()).not.toMatch(/48151623|42108642/);
  expect(sweep.axes[0]?.values).toEqual(['*** 1', '*** 2']);
  const { benchmark, ...conditions } = bench.requestFor(file);
  await expect(bench.engine.editsForTuning(benchmark, sweep, conditions)).rejects.toThrow('secret');
});

test('an axis is not said to matter when only another axis has caused the loss', () => {
  const timed = [
    { combination: [0, 0], us: 20 },
    { combination: [1, 0], us: 30 },
    { combination: [1, 1], us: 30 },
  ];
  expect(effectsOf(['block', 'spare'], [0, 0], timed)).toEqual([{ name: 'block', slowdown: 1.5 }]);
});

test('a launch whose every sample is clearly slow gets few, and one near the limit gets all', async () => {
  const samplesTaken = async (slowAboveUs: number): Promise<number> => {
    let nowMs = 0;
    const sample = { deviceUs: 1000, floorUs: 3, hostUs: 4, smClockMhz: 1500 };
    const take: TakeSamples = ({ sampleCount }) => {
      nowMs += sampleCount;
      return Promise.resolve(Array.from({ length: sampleCount }, () => sample));
    };
    const options = { mode: 'hot', budgetMs: 1000, minimumMs: 0, slowAboveUs } as const;
    return (await measure({ take, nowMs: () => nowMs }, options)).timing.samplesUs.length;
  };
  expect(await samplesTaken(500)).toBeLessThanOrEqual(10);
  expect(await samplesTaken(1100)).toBeGreaterThanOrEqual(50);
});

test("a program's literal block is tuned with no annotation, and the winner goes into the program", async () => {
  const file = write(`#define THREADS 512
__global__ void tunable(int n, float* y) {
  int i = blockIdx.x * blockDim.x + threadIdx.x;
  if (i < n) y[i] = 1;
}
int main() { int n = 4096; float* y; cudaMalloc(&y, 4 * n); tunable<<<(n + THREADS - 1) / THREADS, THREADS>>>(n, y); }
`);
  const sweep = await bench.tune(file);
  const { benchmark, ...conditions } = bench.requestFor(file);
  saveEdits(await bench.engine.editsForTuning(benchmark, sweep, conditions), sweep);
  expect(readFileSync(file, 'utf8')).toMatch(/^#define THREADS (?:128|256)\n__global__/);
  const { launch, timing } = await bench.run(file);
  expect([launch!.grid![0] * launch!.block![0], Math.round(timing!.medianUs)]).toEqual([4096, 20]);
});
