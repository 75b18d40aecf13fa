import type { SortedFlags } from '../../../../core/compile/flags';
import type { CompilerRecord } from '../../../../core/result/result';

export const COMPILE_TIMEOUT_MS = 300_000;

export interface CompileTask {
  readonly source: string;
  /** The path that relative includes start from. Nothing may be written there unless it is in `scratch`. */
  readonly sourcePath: string;
  readonly flags: readonly string[];
  readonly includePaths: readonly string[];
  readonly scratch: string;
  /** Tasks that run at the same time have different slots. */
  readonly slot: number;
  readonly binaryPath: string;
  readonly signal: AbortSignal | undefined;
}

export interface Output {
  readonly succeeded: boolean;
  readonly log: string;
  readonly ptx: string;
  /** The files that the compiler says it read, if it can say. */
  readonly dependencies: readonly string[];
}

/** NVRTC or nvcc. */
export interface CompilerDriver {
  readonly name: CompilerRecord['name'];
  /** Everything besides the task that changes the compiler's output. */
  readonly identity: unknown;
  version(): Promise<string>;
  flags(arch: string, user: SortedFlags): string[];
  compile(task: CompileTask): Promise<Output>;
}
