import { readFileSync } from 'node:fs';
import { join } from 'node:path';
import { nameOf } from '../../extension/core/trace/model';
import { costOf, type Cost } from '../../extension/core/trace/operators/cost';
import { childrenOf } from '../../extension/core/trace/operators/indices';
import { fixture, type Bench } from './bench';
import { kernel, readTrace } from './traces';

/** What the runner estimates for a line of operator_cases.py. */
export interface Estimate {
  readonly line: string;
  readonly flops?: number;
  readonly peak?: string;
  readonly readBytes: number;
  readonly writtenBytes: number;
}

/** Calls a function of operator_cases.py inside the bench's runner, on the bench's folder. */
export async function callCases(bench: Bench, name: string, ...more: string[]): Promise<void> {
  bench.write('operator_cases.py', readFileSync(fixture('python/operator_cases.py')));
  const call = `operator_cases.${name}(${[JSON.stringify(bench.folder), ...more].join(', ')})`;
  const text = `import operator_cases\n# @bench _ = ${call}; f(torch.ones(1, device="cuda"))\ndef f(x):\n    return x + 1\n`;
  const { problem } = await bench.runPython(text, { inspectOnly: true });
  if (problem) throw new Error(`${problem.cause}\n${bench.log}`);
}

/** The cost of each case's operator in a trace from the CPU, which gets a kernel that shows a list's type. */
export function costsIn(bench: Bench, file: string): Cost[] {
  const { traceEvents } = JSON.parse(readFileSync(join(bench.folder, file), 'utf8')) as {
    traceEvents: object[];
  };
  const trace = readTrace([
    ...traceEvents,
    kernel('multi_tensor_apply_kernel<UnaryOpFunctor<float, 2>>', 0, 1),
  ]);
  const ranges = [...trace.name.keys()].filter((slice) => nameOf(trace, slice).startsWith('case#'));
  return ranges
    .sort((a, b) => trace.startUs[a]! - trace.startUs[b]!)
    .map((range) => costOf(trace, childrenOf(trace, range)[0]!, [...trace.devices[0]!.work]));
}
