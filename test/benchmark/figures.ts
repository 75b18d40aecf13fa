// What the benchmarks share: tables with a verdict for each target, and the command line.
import { spawnSync } from 'node:child_process';
import { join } from 'node:path';
import { readResults } from '../../extension/core/result/document';
import type { Result } from '../../extension/core/result/result';
import { DIST } from '../../scripts/project';

let misses = 0;
export function verdict(isMet: boolean): string {
  if (!isMet) misses++;
  return isMet ? 'met' : 'MISSED';
}

export function printTable(title: string, header: string[], rows: (string | number)[][]): void {
  const line = (cells: (string | number)[]) =>
    `| ${cells.map((cell) => (typeof cell === 'number' ? cell.toFixed(cell < 1 && cell > -1 ? 3 : 2) : cell)).join(' | ')} |`;
  console.log([`\n## ${title}\n`, line(header), line(header.map(() => '---')), ...rows.map(line)].join('\n'));
}

export function timeOf(result: Result): number {
  if (!result.timing) throw new Error(result.message);
  return result.timing.medianUs;
}

export const rangeOf = (values: number[]) => Math.max(...values) - Math.min(...values);

export const exitStatus = () => (misses > 0 ? 1 : 0);

/** `kernel-lens run --no-memcheck`, in a new process. */
export function runCli(home: string, file: string, ...more: string[]): Result[] {
  const args = [join(DIST, 'cli.js'), 'run', file, '--no-memcheck', '--json', ...more];
  const { stdout } = spawnSync(process.execPath, args, {
    env: { ...process.env, KERNEL_LENS_HOME: home },
    encoding: 'utf8',
    stdio: ['ignore', 'pipe', 'inherit'],
    maxBuffer: Infinity,
  });
  return readResults(stdout, 'run');
}
