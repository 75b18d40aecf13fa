// Nsight Compute as a timer, on a program of its own.
import { execFileSync } from 'node:child_process';
import { join } from 'node:path';
import { median } from '../../extension/core/statistics/quantiles';
import { findOnPath } from '../../extension/engine/system/environment';
import { findToolchain } from '../../scripts/toolchain';
import { ROOT } from '../../scripts/project';
import { argumentOf, type Launch } from './launches';

const OPTIONS = [
  ...['--clock-control', 'none', '--cache-control', 'all'],
  ...['--metrics', 'gpu__time_duration.sum', '--print-units', 'base', '--csv'],
];

export function buildNcuTarget(folder: string): string {
  const { nvcc } = findToolchain({ toolkitPath: '', sanitizerPath: '' }, process.env);
  if (!nvcc) throw new Error('This needs nvcc.');
  const program = join(folder, 'ncu_target');
  execFileSync(nvcc, ['-O2', '-arch=native', '-o', program, join(ROOT, 'test/benchmark/ncu_target.cu')]);
  return program;
}

/** The median of each launch in one process, in µs. */
export function readNsightCompute(program: string, launches: readonly Launch[], repeats: number): number[] {
  const [ncu] = findOnPath('ncu', process.env);
  if (!ncu) throw new Error('This needs ncu on PATH.');
  const report = execFileSync(ncu, [...OPTIONS, program, String(repeats), ...launches.map(argumentOf)], {
    encoding: 'utf8',
  });
  const timesUs = Array.from(
    report.matchAll(/"gpu__time_duration\.sum","ns\w*","([\d,.]+)"/g),
    ([, ns]) => Number(ns!.replaceAll(',', '')) / 1000,
  );
  if (timesUs.length !== repeats * launches.length) throw new Error(`Unexpected output of ncu:\n${report}`);
  return launches.map((_, index) => median(timesUs.filter((_, i) => i % launches.length === index)));
}
