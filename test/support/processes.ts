import { mkdirSync, readdirSync, readFileSync, symlinkSync } from 'node:fs';
import { join } from 'node:path';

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

/** A PATH with Node and a few plain commands, and nothing else. */
export function pathWithoutCompilers(folder: string): string {
  const bin = join(folder, 'plain-bin');
  mkdirSync(bin);
  symlinkSync(process.execPath, join(bin, 'node'));
  for (const name of ['sh', 'env', 'ps', 'uname']) symlinkSync(`/usr/bin/${name}`, join(bin, name));
  return bin;
}
