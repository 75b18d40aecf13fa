// Uses after free, and CUDA graphs, under the real sanitizer.
import { afterAll, expect, test } from 'vitest';
import { Bench } from '../support/bench';
import { annotation, IMPORTS } from '../support/python';

const bench = new Bench({ memcheck: true });
afterAll(() => bench.dispose());

test("a kernel's use of what it has freed is called that, on its line", async () => {
  const { memcheck, message } = await bench.runText(`// @bench k<<<1, 1>>>(zeros(1))
__global__ void k(float* out) {
  volatile float* block = static_cast<float*>(malloc(64));
  free(const_cast<float*>(block));
  *out = block[1];
}
`);
  expect(memcheck.findings, message).toMatchObject([
    { line: 5, message: expect.stringMatching(/^Use after free.*device heap/) },
  ]);
});

/** It reads 64 floats from the address in `table`. Its load is on line 8. */
const through = (body: string) => `import ctypes\n${IMPORTS}${annotation('run()')}@triton.jit
def through(table, out):
    values = tl.load(tl.load(table).to(tl.pointer_type(tl.float32)) + tl.arange(0, 64))
    tl.store(out + tl.arange(0, 64), values)

def run():
    out, table = torch.empty(64, device="cuda"), torch.zeros(1, dtype=torch.int64, device="cuda")
${body}
    return out
`;

test('so is a read through the address of a freed tensor, though an earlier launch had it', async () => {
  const { memcheck, message } = await bench.runPython(
    through(`    source = torch.ones(64, device="cuda")
    table.fill_(source.data_ptr())
    through[(1,)](table, source)
    del source
    through[(1,)](table, out)`),
  );
  expect(memcheck.findings, message).toMatchObject([
    { line: 8, message: expect.stringMatching(/^Use after free: reads .* through `table\[0\]`/) },
  ]);
});

test('so is a use that races with a free on another stream', async () => {
  const { memcheck, message } = await bench.runPython(
    through(`    driver, address = ctypes.CDLL("libcuda.so.1"), ctypes.c_uint64()
    side = ctypes.c_void_p(torch.cuda.Stream().cuda_stream)
    assert driver.cuMemAllocAsync(ctypes.byref(address), ctypes.c_size_t(256), side) == 0
    torch.cuda.synchronize()
    assert driver.cuMemsetD8Async(address, 0, ctypes.c_size_t(256), None) == 0
    assert driver.cuMemFreeAsync(address, side) == 0
    table.fill_(out.data_ptr())
    through[(1,)](table, out)`),
  );
  expect(memcheck.findings, message).toMatchObject([
    { message: expect.stringMatching(/^Use after free: an allocation of 256 bytes/) },
  ]);
});

/** The warm-up stays in bounds. Only the replay stores `count` elements, on line 8, to a tensor of the graph's own. */
const graphed = (count: number, last = 'middle + 1') => `${IMPORTS}${annotation('run()')}@triton.jit
def fill(out, count):
    i = tl.arange(0, 128)
    tl.store(out + i, 1.0, mask=i < tl.load(count))

def work(x, count):
    middle = (x * 2).sin()
    fill[(1,)](middle, count)
    return ${last}

def capture():
    x, count = torch.rand(124, device="cuda"), torch.ones(1, dtype=torch.int32, device="cuda")
    graph = torch.cuda.CUDAGraph()
    y = work(x, count)
    with torch.cuda.graph(graph):
        y = work(x, count)
    return graph, x, count.fill_(${count}), y

graph, x, count, y = capture()

def run():
    graph.replay()
    return y
`;

test("a replay of the user's own graph is clean", async () => {
  const { memcheck, message } = await bench.runPython(graphed(124));
  expect(memcheck, message).toMatchObject({ verdict: 'clean' });
});

test('an overrun that only the replay makes is found, in a tensor that the graph allocates', async () => {
  const { memcheck, message } = await bench.runPython(graphed(125));
  expect(memcheck.findings, message).toMatchObject([
    { line: 8, message: expect.stringContaining('`out[124]`, 1 past its 124 elements') },
  ]);
});

test('a graph whose operator frees its own scratch memory is inconclusive, and gets no false finding', async () => {
  const { memcheck, message } = await bench.runPython(graphed(124, 'middle.repeat(1 << 15).sum()'));
  expect(memcheck, message).toMatchObject({
    verdict: 'inconclusive',
    problem: { cause: expect.stringContaining('frees scratch memory') },
  });
});
