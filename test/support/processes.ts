import { readdirSync, readFileSync } from 'node:fs';

function read(pid: number, name: string): string {
  try {
    return readFileSync(`/proc/${pid}/${name}`, 'utf8');
  } catch {
    return '';
  }
}

/** The ids of the live processes whose environment mentions `folder`, which is one test's own. */
export function processesWith(folder: string): number[] {
  return readdirSync('/proc')
    .map(Number)
    .filter((pid) => pid > 0 && read(pid, 'environ').includes(folder));
}

export function workersOf(folder: string, entry = '(measure|compile)'): number[] {
  return processesWith(folder).filter((pid) => new RegExp(`${entry}\\.js\0$`).test(read(pid, 'cmdline')));
}

/** Its present size, on a system that keeps no peak. */
export function peakMibOf(pid: number): number {
  const status = read(pid, 'status');
  return Number((/VmHWM:\s*(\d+)/.exec(status) ?? /VmRSS:\s*(\d+)/.exec(status))?.[1] ?? 0) / 1024;
}
