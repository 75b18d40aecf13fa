import { readdirSync, readFileSync } from 'node:fs';
import { MODES } from '../../extension/core/result/result';
import type { Bench } from './bench';
import { workersOf } from './processes';
import { kernelNamed } from './standIn';

/** As the worker reports it when it is asked for too much. */
export async function freeGpuMib(bench: Bench): Promise<number> {
  const { message } = await bench.runText(kernelNamed('plain', 'empty(1ll << 38)'));
  return Number(/with (\d+) MiB free/.exec(message)![1]);
}

/** The worker's resident memory and open files, and the GPU's free memory, after each `count` more benchmarks. */
export async function usageAfter(bench: Bench, counts: number[]) {
  const usage = [];
  for (const count of counts) {
    for (let i = 0; i < count; i++) {
      const settings = { mode: MODES[i % MODES.length]!, budgetSeconds: 0.01, memcheck: false };
      const { status, message } = await bench.runText(kernelNamed('plain', `rand(${256 << (i % 5)})`), {
        settings,
      });
      if (status !== 'ok') throw new Error(message);
    }
    const gpuMib = await freeGpuMib(bench);
    const [pid] = workersOf(bench.folder, 'measure');
    const status = readFileSync(`/proc/${pid}/status`, 'utf8');
    const field = (name: string) => Number(new RegExp(`${name}:\\s*(\\d+)`).exec(status)![1]);
    usage.push({
      pid,
      gpuMib,
      hostMib: field('VmRSS') / 1024,
      threads: field('Threads'),
      files: readdirSync(`/proc/${pid}/fd`).length,
    });
  }
  return usage;
}
