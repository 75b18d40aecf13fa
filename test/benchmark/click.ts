// Prints where the time goes between an edit and its answer, by the requests that the engine waits for.
// It needs a GPU, and PyTorch with Triton.
import { median } from '../../extension/core/statistics/quantiles';
import { Child } from '../../extension/engine/system/child';
import { main } from '../../scripts/project';
import { Bench } from '../support/bench';
import { checkedCudaAnswers, cudaAnswers, tritonAnswers, type Answer } from './edits';
import { exitStatus, printTable, verdict } from './figures';

const EDITS = 9;
const requests: { name: string; startMs: number; endMs: number }[] = [];

const { call } = Child.prototype;
Child.prototype.call = async function (this: Child, method, ...rest) {
  const startMs = performance.now();
  const reply = await call.call(this, method, ...rest);
  // A call without a limit warms the worker, and nothing waits for it.
  if (rest[1]?.limit) requests.push({ name: method.name, startMs, endMs: performance.now() });
  return reply;
} as typeof call;

/** Requests overlap, so each moment goes to the open one that ends last. */
function stepsOf({ startMs, timeMs }: Answer): Map<string, number> {
  const steps = new Map([['the engine', timeMs]]);
  const within = requests.filter((each) => each.startMs >= startMs && each.endMs <= startMs + timeMs);
  for (const { name } of within) steps.set(name, 0);
  let reachedMs = Infinity;
  for (const request of within.sort((a, b) => b.endMs - a.endMs)) {
    const ms = Math.max(0, Math.min(request.endMs, reachedMs) - request.startMs);
    reachedMs = Math.min(reachedMs, request.startMs);
    steps.set(request.name, steps.get(request.name)! + ms);
    steps.set('the engine', steps.get('the engine')! - ms);
  }
  return steps.set('in all', timeMs);
}

function printSteps(title: string, answers: Answer[]): void {
  const edits = answers.map(stepsOf);
  const rows = [...edits[0]!.keys()].map((name) => [
    name,
    median(edits.map((steps) => steps.get(name) ?? 0)),
  ]);
  printTable(`${title}, in ms as medians of ${EDITS} edits`, ['Step', 'Time'], rows);
}

function printVerdictDelays(series: Record<string, Answer[]>): void {
  const rows = Object.entries(series).map(([name, answers]) => {
    const delayMs = median(answers.map(({ outputMs }) => outputMs));
    const matches = answers.every(({ result }) => result.output.verdict === 'match');
    return [name, median(answers.map(({ timeMs }) => timeMs)), delayMs, verdict(matches && delayMs <= 150)];
  });
  const header = ['Kernel', 'To the time', "From there to the output's verdict", 'Within 150'];
  printTable(`With a reference, in ms as medians of ${EDITS} edits`, header, rows);
}

main(async () => {
  const bench = new Bench({ memcheck: false });
  try {
    printSteps('saxpy in CUDA', await cudaAnswers(bench, 'saxpy', EDITS));
    printSteps('add in Triton', await tritonAnswers(bench, EDITS));
    const triton = await tritonAnswers(bench, EDITS, { hasReference: true });
    printSteps('add in Triton, with a reference', triton);
    printVerdictDelays({
      'a division in CUDA': await checkedCudaAnswers(bench, EDITS),
      'add in Triton': triton,
    });
    return exitStatus();
  } finally {
    await bench.dispose();
  }
});
