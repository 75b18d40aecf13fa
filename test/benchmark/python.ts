// Measures the Python path against the CUDA path on this machine's GPU, and its speed after an edit.
// It needs PyTorch, Triton and nvcc on PATH, and exits 1 if a figure misses its target.
import { readFileSync } from 'node:fs';
import { join } from 'node:path';
import { median } from '../../extension/core/statistics/quantiles';
import { main, ROOT } from '../../scripts/project';
import { Bench, fixture } from '../support/bench';
import { addFile, twoVectors } from '../support/python';
import { pythonAnswers, tritonAnswers, type Answer } from './edits';
import { exitStatus, printTable, timeOf, verdict } from './figures';

const RUNS = 3;
const EDITS = 9;
const LAUNCHES = [
  ...['us=2', 'us=10', 'us=100'].map((set) => ['spin', set]),
  ...[16, 20, 22, 26].map((power) => ['saxpy', `n=1<<${power}`]),
  ['transpose', 'n=4096'],
  ['matmul', 'n=1024'],
] as [string, string][];

async function againstCuda(bench: Bench): Promise<void> {
  const rows = [];
  for (const [kernel, set] of LAUNCHES) {
    const times: [number[], number[]] = [[], []];
    for (let run = 0; run < RUNS; run++)
      for (const [i, file] of ['reference.cu', 'python/reference.py'].entries())
        times[i]!.push(timeOf(await bench.run(fixture(file), { kernel, set: [set] })));
    const [cuda, python] = times.map(median) as [number, number];
    const allowed = 0.3 + 0.01 * cuda;
    rows.push([
      `${kernel} ${set}`,
      cuda,
      python,
      python - cuda,
      allowed,
      verdict(Math.abs(python - cuda) <= allowed),
    ]);
  }
  printTable(
    `The same kernels from both paths, in µs, as medians of ${RUNS}`,
    ['Kernel', 'CUDA', 'Python', 'Difference', 'Allowed', 'Target'],
    rows,
  );
}

/** The result of each edit must be of the edited kernel, which its reference shows. */
function editToTime(name: string, answers: Answer[]) {
  for (const { result } of answers) if (result.output.verdict !== 'match') throw new Error(result.message);
  const times = answers.map(({ timeMs }) => timeMs);
  return [
    name,
    ...[median(times), Math.max(...times), 500].map((ms) => ms.toFixed(0)),
    verdict(median(times) <= 500),
  ];
}

async function speed(bench: Bench): Promise<void> {
  const example = readFileSync(join(ROOT, 'examples/softmax.py'), 'utf8');
  const rows = [
    editToTime('add, 2^22, annotated', await tritonAnswers(bench, EDITS, { hasReference: true })),
    editToTime(
      'add, 2^22, captured from its script',
      await pythonAnswers(
        bench,
        EDITS,
        (factor) =>
          `${addFile([`reference = x + ${factor} * y`], `a + ${factor} * b`)}${twoVectors('1 << 22')}\nadd(x, y)\n`,
      ),
    ),
    editToTime(
      'examples/softmax.py',
      await pythonAnswers(bench, EDITS, (factor) =>
        example
          .replace('weights / tl.sum', `${factor} * weights / tl.sum`)
          .replace('reference = ', `reference = ${factor} * `),
      ),
    ),
  ];
  printTable(
    `From an edit to its time, with a reference, in ms over ${EDITS} edits`,
    ['Kernel', 'Median', 'Slowest', 'Allowed', 'Target'],
    rows,
  );
}

main(async () => {
  const bench = new Bench({ memcheck: false });
  try {
    const startMs = performance.now();
    const { environment } = await bench.runPython(
      addFile([twoVectors(1024), 'add_kernel[(8,)](x, y, y, n, BLOCK=128)']),
    );
    const { gpu, driverVersion, python } = environment;
    console.log(
      `# ${gpu?.name}, driver ${driverVersion}, PyTorch ${python?.torch}, Triton ${python?.triton}`,
    );
    console.log(`\nThe first run took ${(performance.now() - startMs).toFixed(0)} ms.`);
    await speed(bench);
    await againstCuda(bench);
    return exitStatus();
  } finally {
    await bench.dispose();
  }
});
