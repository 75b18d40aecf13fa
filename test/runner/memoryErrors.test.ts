// What the runner does around the sanitizer. The stand-ins find no errors: they show what the tool would be given.
import { execFileSync } from 'node:child_process';
import { join } from 'node:path';
import { afterAll, expect, test } from 'vitest';
import { DIST } from '../../scripts/project';
import { addKernel, annotation, IMPORTS, IS_OLDER_PYTHON } from '../support/python';
import { STAND_IN_SETTINGS, standInBench } from '../support/standIn';

const bench = standInBench({ memcheck: true });
afterAll(() => bench.dispose());

const HEAD = `import os\n${IMPORTS}IS_CHECKED = "PYTORCH_NO_CUDA_MEMORY_CACHING" in os.environ\n`;

/** Its graph is captured at the top of the file, and writes to a view of a tensor that is dropped. */
const graphed = (name: string, more = 'pass') => `${HEAD}
${annotation('run()')}${addKernel('a + b', name)}
def capture():
    x, graph = torch.rand(64, device="cuda"), torch.cuda.CUDAGraph()
    with torch.cuda.graph(graph):
        pool = torch.empty(256, device="cuda")
        ${name}[(1,)](pool[:60], x, x, 60, BLOCK=64)
        torch.empty(8, device="cuda")
        ${more}
    return x, graph

x, graph = capture()

def run():
    graph.replay()
    if not IS_CHECKED:
        ${name}[(1,)](x, x, torch.empty_like(x), 60, BLOCK=64)
`;

test("a graph's tensors outlive their names, and its replay is checked", async () => {
  const { memcheck, message } = await bench.runPython(graphed('sound'));
  expect(memcheck, message).toMatchObject({ verdict: 'clean' });
});

test('an overrun in a graph is named by the launch that was captured', async () => {
  const { memcheck, message } = await bench.runPython(graphed('past_end'));
  expect(memcheck.findings, message).toMatchObject([
    { message: expect.stringContaining('`x[60]`, 1 past its 60 elements') },
  ]);
});

test.each([
  ['is not replayed', ''],
  ['is rejected by the driver', '; graph.is_invalid = IS_CHECKED'],
])('a graph in which C++ has freed memory %s, and is inconclusive', async (_, more) => {
  const trace = 'torch.cuda._gpu_trace.Memory';
  const scratch = `${trace}AllocationCallbacks.fire_callbacks(512); ${trace}DeallocationCallbacks.fire_callbacks(512)`;
  const { memcheck, message } = await bench.runPython(graphed('sound', scratch + more));
  expect(memcheck, message).toMatchObject({
    verdict: 'inconclusive',
    problem: { cause: expect.stringContaining('frees scratch memory') },
  });
});

/** The kernel is given an address, and does not follow it, since the stand-in's memory is the host's. */
const keepsAddress = (name: string, afterwards: string) => `${HEAD}
${annotation('run()')}@triton.jit
def ${name}(table, out):
    tl.store(out, 1.0)

def run():
    out, table = torch.zeros(1, device="cuda"), torch.zeros(1, dtype=torch.int64, device="cuda")
    memory = bytearray(256)
    source = torch.frombuffer(memory, dtype=torch.float32)
    ${name}[(1,)](table, source)
    table[0] = source.data_ptr()
    ${afterwards}
    ${name}[(1,)](table, out)
    return out
`;

test('an access through the address of a tensor that an earlier launch had is a use after free', async () => {
  const { memcheck, message } = await bench.runPython(keepsAddress('dangles', 'del source'));
  expect(memcheck.findings, message).toMatchObject([
    { message: expect.stringContaining('Use after free: writes 4 bytes through `table[0]`') },
  ]);
});

test.each([
  ['inconclusive', 'pass'],
  ['clean', 'table[0] = other.data_ptr()'],
])('with another tensor in its place the verdict is %s, after `%s`', async (verdict, then) => {
  const replaced = `del source; other = torch.frombuffer(memory, dtype=torch.float32); ${then}`;
  const { memcheck, message } = await bench.runPython(keepsAddress('sound', replaced));
  expect(memcheck.verdict, message).toBe(verdict);
});

function printedBy(program: string): string {
  const environment = { ...process.env, PYTHONPATH: join(DIST, 'runner') };
  return execFileSync(STAND_IN_SETTINGS.pythonPath!, ['-c', program], { env: environment, encoding: 'utf8' });
}

test('a compiled function may ask for an address while addresses are noted', () => {
  const program = `import torch
from kernel_lens_runner.measuring.placements import Placements
Placements().install()
@torch.compile(backend="eager")
def aligned(x):
    return x + 1 if x.data_ptr() % 4 == 0 else x
print(aligned(torch.ones(1)).item())`;
  expect(printedBy(program)).toBe('2.0\n');
});

test('the graphs of torch.compile give way to their compiled code, which is called once for each call', () => {
  const program = `import torch
from kernel_lens_runner.measuring.graphs import Graphs
Graphs(lambda: None).install()
from torch._inductor.cudagraph_trees import cudagraphify_impl
calls = []
def model(inputs):
    calls.append(inputs[0].item())
    return [inputs.pop() + 1]
run = cudagraphify_impl(model, [torch.tensor(1)], (), device_index=0, stack_traces=[], is_backward=False, is_inference=True)
print([run([torch.tensor(n)])[0].item() for n in (1, 2, 3)], calls)`;
  expect(printedBy(program)).toBe('[2, 3, 4] [1, 2, 3]\n');
});

test.skipIf(IS_OLDER_PYTHON)('a descriptor that the kernel makes leaves memcheck inconclusive', async () => {
  const { memcheck, message } = await bench.runPython(`${IMPORTS}
${annotation('y = torch.zeros(64, 64, device="cuda")', 'sound[(1,)](y)')}@triton.jit
def sound(y):
    target = tl.make_tensor_descriptor(y, [64, 64], [64, 1], [64, 64])
    target.store([0, 0], tl.full((64, 64), 7.0, tl.float32))
`);
  expect(memcheck, message).toMatchObject({
    verdict: 'inconclusive',
    problem: { cause: expect.stringContaining('makes a tensor descriptor itself') },
  });
});
