// These need the GPU's performance counters, which most machines grant to root alone.
import { readFileSync, statSync } from 'node:fs';
import { join } from 'node:path';
import { afterAll, expect, test } from 'vitest';
import { bankWaste, sectorWaste } from '../../extension/core/profile/lines';
import type { Result } from '../../extension/core/result/result';
import { ROOT } from '../../scripts/project';
import { Bench, fixture } from '../support/bench';
import { captureMode } from '../support/program';

const bench = new Bench({ memcheck: false });
afterAll(() => bench.dispose());

const PATTERNS = join(ROOT, 'examples/patterns.cu');
const lineOf = (text: string, part: string) => text.split('\n').findIndex((line) => line.includes(part)) + 1;

function counted({ profile, message }: Result) {
  expect([profile?.problem, profile?.lines], message + bench.log).toEqual([undefined, expect.any(Array)]);
  const { counters, lines, reportPath } = profile!;
  expect(statSync(reportPath!).size).toBeGreaterThan(10_000);
  const wasting = (waste: typeof bankWaste) => lines!.filter(waste).map((line) => [line.line, waste(line)]);
  return { ...counters!, uncoalesced: wasting(sectorWaste), conflicting: wasting(bankWaste) };
}

const pattern = async (kernel: string, nth = 0) =>
  counted(await bench.run(PATTERNS, { kernel, nth, profile: true }));
const patternLine = (part: string) => lineOf(readFileSync(PATTERNS, 'utf8'), part);

test('a strided copy is told from a coalesced one, at its load', async () => {
  // A warp's 32 floats fill 4 sectors, or touch 32.
  expect(await pattern('copy_coalesced')).toMatchObject({ loadSectorsPerRequest: 4, uncoalesced: [] });
  expect(await pattern('copy_strided')).toMatchObject({
    loadSectorsPerRequest: 32,
    storeSectorsPerRequest: 4,
    uncoalesced: [[patternLine('in[i % (n / 32)'), 8]],
  });
});

test('a transpose with bank conflicts is told from a padded one, at its read of the tile', async () => {
  const conflicting = [[patternLine('= tile[x][y + k]'), 32]];
  expect(await pattern('transpose', 0)).toMatchObject({ conflicting, uncoalesced: [] });
  expect(await pattern('transpose', 1)).toMatchObject({ conflicting: [], uncoalesced: [] });
});

test("saxpy's counted DRAM bytes are within 10% of the declared ones, which stay the roofline's", async () => {
  const result = await bench.run(fixture('reference.cu'), {
    kernel: 'saxpy',
    set: ['n=1<<26'],
    profile: true,
  });
  const { dramReadBytes, dramWrittenBytes, l2Bytes, tensorShare, stalls } = counted(result);
  const declared = 12 * 2 ** 26;
  console.log(`DRAM ${dramReadBytes} + ${dramWrittenBytes}, L2 ${l2Bytes}, declared ${declared}`);
  expect(Math.abs((dramReadBytes! + dramWrittenBytes!) / declared - 1)).toBeLessThan(0.1);
  expect(Math.abs(l2Bytes! / declared - 1)).toBeLessThan(0.1);
  expect([result.roofline?.work.bytes, tensorShare, stalls[0]?.reason]).toEqual([
    declared,
    0,
    'long_scoreboard',
  ]);
});

test("in an unsaved buffer, a header's inlined load counts for the line that calls it, and tensor cores show", async () => {
  const text = `#include <mma.h>
using namespace nvcuda::wmma;
// @bench tiles<<<4096, 32>>>(rand(4096 * 256), rand(4096 * 1024), empty(4096 * 256))
__global__ void tiles(const half* in, const float* far, float* out) {
  fragment<matrix_a, 16, 16, 16, half, row_major> a;
  fragment<matrix_b, 16, 16, 16, half, col_major> b;
  fragment<accumulator, 16, 16, 16, float> c;
  float start = 0;
  for (int k = 0; k < 32; k++) start += __ldcg(far + blockIdx.x * 1024 + threadIdx.x * 32 + k);
  fill_fragment(c, start);
  load_matrix_sync(a, in + blockIdx.x * 256, 16);
  load_matrix_sync(b, in + blockIdx.x * 256, 16);
  for (int k = 0; k < 256; k++) mma_sync(c, a, b, c);
  store_matrix_sync(out + blockIdx.x * 256, c, 16, mem_row_major);
}`;
  const { tensorShare, uncoalesced } = counted(await bench.runText(text, { profile: true }));
  expect(uncoalesced).toContainEqual([lineOf(text, '__ldcg'), 8]);
  expect(tensorShare).toBeGreaterThan(0.05);
});

test('a captured launch is profiled on its own memory, also through a launcher', async () => {
  const result = await captureMode(bench, 'scale', '', {
    profile: true,
    settings: { launcher: 'env', memcheck: true },
  });
  expect([result.output.verdict, result.memcheck.verdict, result.environment.node]).toEqual([
    'match',
    'clean',
    expect.any(String),
  ]);
  // It reads and writes 65,536 floats.
  expect(counted(result).sectors).toBe((2 * 4 * 65_536) / 32);
});

test("a Triton kernel's own launch is profiled, and not the one in its set-up", async () => {
  const text = `import torch, triton, triton.language as tl

# @bench n = 2**20; x = torch.rand(32 * n, device="cuda"); y = torch.empty(n, device="cuda")
# @bench warm = gather[(1,)](x, y, 1, BLOCK=256)
# @bench gather[(n // 256,)](x, y, 32, BLOCK=256)
@triton.jit
def gather(x, y, STRIDE: tl.constexpr, BLOCK: tl.constexpr):
    i = tl.program_id(0) * BLOCK + tl.arange(0, BLOCK)
    value = tl.load(x + i * STRIDE)
    tl.store(y + i, value)
`;
  const { uncoalesced, sectors } = counted(await bench.runPython(text, { profile: true }));
  expect(uncoalesced).toEqual([[lineOf(text, 'tl.load'), 8]]);
  // A sector for each load, and an eighth of one for each store.
  expect(sectors).toBe(1.125 * 2 ** 20);
});

test('a result has the clocks, the temperature and the power', async () => {
  const { environment } = await bench.run(fixture('reference.cu'), { kernel: 'saxpy' });
  const { gpu, memoryClockMhz, temperatureC, powerW, powerLimitW, throttleReasons } = environment;
  console.log(environment);
  expect([
    memoryClockMhz! <= gpu!.memoryClockKhz / 1000 + 1,
    temperatureC! > 5 && temperatureC! < 110,
  ]).toEqual([true, true]);
  expect([powerW! > 1 && powerW! < 1.5 * powerLimitW!, throttleReasons]).toEqual([true, expect.any(Array)]);
});
