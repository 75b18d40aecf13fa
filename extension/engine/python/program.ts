// Runs a user's script or command until a launch of one kernel is saved.
import { readFileSync, writeFileSync } from 'node:fs';
import { delimiter, dirname, join } from 'node:path';
import * as z from 'zod/mini';
import type { Limits } from '../../core/gpu/gpu';
import { failureFrom, reportedSchema } from '../../core/protocol/method';
import { siteSchema, type CallPlan } from '../../core/protocol/runner';
import { Failure } from '../../core/result/failure';
import { listWords } from '../../core/result/format';
import type { CaptureCommand } from '../capture/commands';
import { hasAppeared, isFile } from '../files';
import { logOutput, type Host } from '../host';
import { runTool } from '../processes';
import { PYTHON_ENVIRONMENT, runnerFolder } from './interpreter';

const TIME_LIMIT_MS = 30 * 60_000;
const MAX_LISTED = 12;

const savedSchema = z.object({
  site: z.optional(siteSchema),
  files: z.array(z.string()),
  python: z.string(),
});
const outcomeSchema = z.union([z.object({ problem: reportedSchema }), savedSchema]);

export interface ProgramRequest {
  readonly python: string;
  readonly plan: CallPlan;
  readonly command: CaptureCommand;
  readonly offline: Limits | undefined;
  readonly signal: AbortSignal | undefined;
}

function neverLaunched(folder: string, { plan, command }: ProgramRequest, succeeded: boolean): Failure {
  const path = join(folder, 'launched.txt');
  const rows = isFile(path) ? readFileSync(path, 'utf8').trim().split('\n') : [];
  const launched = [...new Set(rows)].map((row) => row.split('\t'));
  const namesake = launched.find(([name, file]) => name === plan.kernel.name && file !== plan.source.file);
  const names = launched.slice(0, MAX_LISTED).map(([name = '']) => `\`${name}\``);
  const what = command.words.length > 0 ? 'The command' : 'The script';
  const wanted = command.launch > 1 ? `launch ${command.launch} of the kernel` : 'launching the kernel';
  const others = namesake
    ? `It launched the one in ${namesake[1] ?? ''}.`
    : names.length > 0
      ? `It launched ${listWords(names)}${launched.length > names.length ? ', and more' : ''}.`
      : 'It launched no Triton kernel.';
  return new Failure(
    'needs-launch',
    `${what} ${succeeded ? 'ended' : 'failed'} before ${wanted}. ${others}`,
    'The log has its output.',
  );
}

/** The launch is saved in `folder`. Gives where it was made, and the user's files that were loaded then. */
export async function runUntilLaunch(
  host: Host,
  folder: string,
  request: ProgramRequest,
): Promise<z.infer<typeof savedSchema>> {
  const { python, plan, command, offline, signal } = request;
  const isScript = command.words.length === 0;
  writeFileSync(
    join(folder, 'request.json'),
    JSON.stringify({ ...plan, isScript, launch: command.launch, offline }),
  );
  const { PATH, PYTHONPATH } = host.environment;
  const list = (...folders: (string | undefined)[]): string => folders.filter(Boolean).join(delimiter);
  const environment = {
    ...host.environment,
    ...PYTHON_ENVIRONMENT,
    KERNEL_LENS_CAPTURE: folder,
    ...(isScript
      ? {}
      : {
          PATH: list(dirname(python), PATH),
          PYTHONPATH: list(join(runnerFolder(host), 'site'), PYTHONPATH),
        }),
  };
  const [program = python, ...args] = isScript ? [python, runnerFolder(host), 'script'] : command.words;
  const outcomePath = join(folder, 'outcome.json');
  const { succeeded, output } = await runTool(program, args, {
    environment,
    folder: command.folder,
    signal,
    timeoutMs: TIME_LIMIT_MS,
    job: host.job,
    isDone: () => hasAppeared(outcomePath),
  });
  logOutput(host, output);
  if (!hasAppeared(outcomePath)) throw neverLaunched(folder, request, succeeded);
  const outcome = outcomeSchema.parse(JSON.parse(readFileSync(outcomePath, 'utf8')));
  if ('problem' in outcome) throw failureFrom(outcome.problem);
  return outcome;
}
