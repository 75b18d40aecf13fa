import { spawn, type ChildProcessWithoutNullStreams } from 'node:child_process';
import { cancelled, Failure } from '../core/result/failure';
import type { Environment } from './toolchain';

const MAX_OUTPUT_CHARACTERS = 4 << 20;
const POLL_MS = 50;

/** In a process group of its own, so that its children can be ended with it. Never through a shell. */
export function spawnGroup(
  command: string,
  args: readonly string[],
  environment: Environment,
  folder?: string,
): ChildProcessWithoutNullStreams {
  return spawn(command, args, { env: environment, cwd: folder, detached: true });
}

export function killGroup(child: ChildProcessWithoutNullStreams): void {
  // Once it has been reaped, its id may be another process's.
  if (child.pid === undefined || child.exitCode !== null || child.signalCode !== null) return;
  try {
    process.kill(-child.pid, 'SIGKILL');
  } catch {
    child.kill('SIGKILL');
  }
}

/** Right at its exit, when the group's id is still its own or nobody's. */
function killLeftovers({ pid }: ChildProcessWithoutNullStreams): void {
  try {
    if (pid !== undefined) process.kill(-pid, 'SIGKILL');
  } catch {
    // It has left nothing.
  }
}

export interface ToolOutcome {
  readonly succeeded: boolean;
  /** Such as `ended with status 3`. */
  readonly ending: string;
  readonly output: string;
}

/** Runs a tool to its end, and gives both of its output streams as one. */
export function runTool(
  command: string,
  args: readonly string[],
  {
    environment,
    folder,
    signal,
    timeoutMs,
    isDone,
    onExit,
    onOutput,
  }: {
    environment: Environment;
    folder?: string;
    signal?: AbortSignal | undefined;
    timeoutMs: number;
    /** Asked now and then. Once it is true, the tool is ended. */
    isDone?: () => boolean;
    onExit?: () => void;
    onOutput?: ((text: string) => void) | undefined;
  },
): Promise<ToolOutcome> {
  return new Promise((resolve, reject) => {
    if (signal?.aborted) throw cancelled();
    const child = spawnGroup(command, args, environment, folder);
    let output = '';
    let failure: Failure | undefined;
    const stop = (reason: Failure): void => {
      failure ??= reason;
      killGroup(child);
    };
    const abort = (): void => {
      stop(cancelled());
    };
    const timer = setTimeout(
      stop,
      timeoutMs,
      new Failure('timeout', `${command} did not finish in ${timeoutMs / 1000} s.`, 'Try it in a terminal.'),
    );
    const poll =
      isDone &&
      setInterval(() => {
        if (isDone()) killGroup(child);
      }, POLL_MS);
    // What it leaves running would hold its streams open.
    if (isDone) child.on('exit', () => killLeftovers(child));
    if (onExit) child.on('exit', onExit);
    signal?.addEventListener('abort', abort);
    child.stdin.destroy();
    for (const stream of [child.stdout, child.stderr]) {
      stream.setEncoding('utf8').on('data', (text: string) => {
        onOutput?.(text);
        // A compiler's first words matter most, and a program's last.
        if (output.length < MAX_OUTPUT_CHARACTERS) output += text;
        else if (isDone) output = output.slice(MAX_OUTPUT_CHARACTERS / 2) + text;
      });
    }
    child.on('error', (error) => {
      stop(
        new Failure(
          'machine',
          `${command} cannot be started (${error.message}).`,
          'Check that it is executable.',
        ),
      );
    });
    child.on('close', (code, killedBy) => {
      clearTimeout(timer);
      clearInterval(poll);
      signal?.removeEventListener('abort', abort);
      if (failure) reject(failure);
      else
        resolve({
          succeeded: code === 0,
          ending: killedBy ? `was ended by ${killedBy}` : `ended${code ? ` with status ${code}` : ''}`,
          output,
        });
    });
  });
}
