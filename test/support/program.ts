import { execFile } from 'node:child_process';
import { readFileSync } from 'node:fs';
import { dirname, join } from 'node:path';
import { promisify } from 'node:util';
import { findToolchain } from '../../scripts/toolchain';
import { fixture, type Bench, type BenchOptions } from './bench';

export const PROGRAM_FILE = fixture('capturable.cu');
export const PROGRAM_TEXT = readFileSync(PROGRAM_FILE, 'utf8');

/** Builds test/fixtures/capturable.cu for this machine's GPU, as an executable or with `-shared`. */
export async function buildWithNvcc(folder: string, name: string, ...flags: string[]): Promise<string> {
  const { nvcc, nvrtc } = findToolchain({ toolkitPath: '', sanitizerPath: '' }, process.env);
  const path = join(folder, name);
  const linking = ['-lcuda', `-Xlinker=-rpath,${dirname(nvrtc!.library)}`, '-Xcompiler=-fPIC'];
  await promisify(execFile)(nvcc!, ['-arch=native', PROGRAM_FILE, '-o', path, ...linking, ...flags]);
  return path;
}

/** Captures from the file's own main, in one of its modes. */
export function captureMode(bench: Bench, kernel: string, mode: string, options: BenchOptions = {}) {
  const command = { words: [], args: [mode], folder: bench.folder, launch: 1 };
  return bench.run(PROGRAM_FILE, { kernel, command, ...options });
}

export function runEdited(
  bench: Bench,
  kernel: string,
  from: string,
  to: string,
  options: BenchOptions = {},
) {
  return bench.run(PROGRAM_FILE, {
    kernel,
    unsaved: { [PROGRAM_FILE]: PROGRAM_TEXT.replaceAll(from, to) },
    ...options,
  });
}
