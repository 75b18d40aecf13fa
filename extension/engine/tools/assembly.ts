// The PTX or the SASS of what a run compiled.
import { listingOf, type Form, type Instruction, type Listing } from '../../core/assembly/listing';
import { ptxInstructions } from '../../core/assembly/ptx';
import { sassInstructions } from '../../core/assembly/sass';
import type { Code } from '../../core/history/record';
import { Failure } from '../../core/result/failure';
import type { Settings } from '../../core/settings';
import type { Environment } from '../system/environment';
import { isFile } from '../system/files';
import { readTool } from '../system/processes';
import { findBinaryTools } from './toolchain';

const TIMEOUT_MS = 60_000;
const USE_NEWER = 'Use a toolkit as new as the compiler.';

/** Uses the first nvdisasm that can read the binary, since an older one refuses a newer compiler's. */
export async function disassemble(
  binaryPath: string | undefined,
  { settings, folder, environment, python }: Tools,
): Promise<{ nvdisasm: string; text: string }> {
  if (binaryPath === undefined || !isFile(binaryPath))
    throw new Failure('input', 'The binary of that run is gone.', 'Benchmark the kernel again.');
  const args = ['--print-code', '--print-line-info-inline', binaryPath];
  const failures: unknown[] = [];
  for (const nvdisasm of findBinaryTools('nvdisasm', { ...settings, folder }, environment, python)) {
    try {
      return {
        nvdisasm,
        text: await readTool(nvdisasm, args, { environment, timeoutMs: TIMEOUT_MS }, USE_NEWER),
      };
    } catch (error) {
      failures.push(error);
    }
  }
  if (failures.length > 0) throw failures[0];
  throw new Failure(
    'machine',
    'nvdisasm, which shows SASS and places it at source lines, was not found.',
    "Install the CUDA Toolkit or conda-forge's `cuda-nvdisasm`. PTX needs neither.",
  );
}

export interface Tools {
  readonly settings: Settings;
  readonly folder?: string | undefined;
  readonly environment: Environment;
  /** The interpreter whose Triton compiled it. */
  readonly python?: string | undefined;
}

export async function sassOf({ binaryPath, symbol = '' }: Code, tools: Tools): Promise<Instruction[]> {
  return sassInstructions((await disassemble(binaryPath, tools)).text, symbol);
}

export async function assemblyOf(code: Code, form: Form, tools: Tools): Promise<Listing> {
  const { ptx, symbol, sources } = code;
  if (ptx === undefined || symbol === undefined)
    throw new Failure(
      'input',
      'There is no one compiled kernel to show.',
      'Choose a CUDA or Triton kernel that compiles, or a call that launches just one.',
    );
  const instructions = form === 'ptx' ? ptxInstructions(ptx, symbol) : await sassOf(code, tools);
  if (instructions.length > 0) return listingOf(instructions, sources);
  throw new Failure('machine', `The ${form.toUpperCase()} has no ${symbol}.`, USE_NEWER);
}
