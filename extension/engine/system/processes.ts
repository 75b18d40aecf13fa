// Runs a tool or a user's program to its end.
import { cancelled, Failure } from '../../core/result/failure';
import { Alarm } from './awakeClock';
import type { Environment } from './environment';
import { stampOf } from './files';
import { remember } from './remembering';
import { failureOf, startHere, type RemoteMachine } from './starting';

const MAX_OUTPUT_CHARACTERS = 4 << 20;
const POLL_MS = 50;

export interface ToolOptions {
  readonly environment: Environment;
  readonly folder?: string;
  /** Runs it where the GPU is, if that is elsewhere. */
  readonly job?: RemoteMachine | undefined;
  readonly signal?: AbortSignal | undefined;
  readonly timeoutMs: number;
  /** It is polled, and the tool is ended once it returns true. */
  readonly isDone?: () => boolean;
  /** `NAME=value`. When it exits, every process with this in its environment is killed. */
  readonly strayMark?: string;
  readonly onOutput?: ((text: string) => void) | undefined;
}

export interface ToolOutcome {
  readonly succeeded: boolean;
  /** Such as `ended with status 3`. */
  readonly ending: string;
  /** Standard output and standard error, merged. */
  readonly output: string;
}

export async function runTool(
  command: string,
  args: readonly string[],
  options: ToolOptions,
): Promise<ToolOutcome> {
  const { environment, folder, job, signal, timeoutMs, isDone, strayMark, onOutput } = options;
  if (signal?.aborted) throw cancelled();
  // What a program leaves running would hold its streams open.
  const given = {
    command,
    args: [...args],
    folder,
    strayMark,
    endsLeftovers: isDone !== undefined,
    isReaped: true,
  };
  const started = job ? job.start(given, environment) : startHere(given, environment);
  let output = '';
  const stops: Failure[] = [];
  const stop = (reason: Failure): void => {
    stops.push(reason);
    started.kill();
  };
  const abort = (): void => stop(cancelled());
  const alarm = new Alarm(timeoutMs, () =>
    stop(
      new Failure('timeout', `${command} did not finish in ${timeoutMs / 1000} s.`, 'Try it in a terminal.'),
    ),
  );
  const poll =
    isDone &&
    setInterval(() => {
      if (isDone()) started.kill();
    }, POLL_MS);
  signal?.addEventListener('abort', abort);
  started.stdin.destroy();
  for (const stream of [started.stdout, started.stderr]) {
    stream.setEncoding('utf8').on('data', (text: string) => {
      onOutput?.(text);
      // If there is too much output, a compiler's start is kept, and a program's end.
      if (output.length < MAX_OUTPUT_CHARACTERS) output += text;
      else if (isDone) output = output.slice(MAX_OUTPUT_CHARACTERS / 2) + text;
    });
  }
  const ending = await started.closed;
  alarm.cancel();
  clearInterval(poll);
  signal?.removeEventListener('abort', abort);
  if (ending instanceof Failure) throw stops[0] ?? ending;
  const failure = stops[0] ?? failureOf(command, ending);
  if (failure) throw failure;
  const { code, signal: killedBy } = ending;
  return {
    succeeded: code === 0,
    ending: killedBy ? `was ended by ${killedBy}` : `ended${code ? ` with status ${code}` : ''}`,
    output,
  };
}

/** Gives all that a tool prints, however long. If the tool fails, it throws with the tool's last line. */
export async function readTool(
  command: string,
  args: readonly string[],
  options: ToolOptions,
  remedy: string,
): Promise<string> {
  let text = '';
  const { succeeded, output } = await runTool(command, args, {
    ...options,
    onOutput: (more) => (text += more),
  });
  if (succeeded) return text;
  const reason = output.trim().split('\n').at(-1)?.slice(0, 300) ?? '';
  throw new Failure('machine', `${command} failed: ${reason}`, remedy);
}

const ANSWER_TIMEOUT_MS = 30_000;

/** Answers are kept for each environment, because a wrapper script may choose its tool by that. */
const answersIn = new WeakMap<Environment, Map<string, string>>();

/** The output for an option such as `--version`. The tool is asked again once it has changed, or if it failed. */
export async function askTool(
  path: string,
  option: string,
  environment: Environment,
  signal?: AbortSignal,
): Promise<string> {
  const answers = remember(answersIn, environment, () => new Map<string, string>());
  const key = JSON.stringify([path, stampOf(path), option]);
  const known = answers.get(key);
  if (known !== undefined) return known;
  const { succeeded, output } = await runTool(path, [option], {
    environment,
    signal,
    timeoutMs: ANSWER_TIMEOUT_MS,
  });
  if (succeeded) answers.set(key, output);
  return output;
}
