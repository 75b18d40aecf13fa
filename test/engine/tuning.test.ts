// On the stand-in a `tunable` kernel takes 20 µs with 128 or 256 threads, and 30 µs otherwise. A `picky` one
// takes 15 µs with 64 threads, where its output is wrong, and faults with 32.
import { readFileSync, writeFileSync } from 'node:fs';
import { afterAll, expect, test } from 'vitest';
import type { Sweep } from '../../extension/core/sweep/sweep';
import { wordSweep } from '../../extension/core/sweep/wording';
import { winnersOf } from '../../extension/core/tuning/wording';
import { saveEdits } from '../../extension/engine';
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
