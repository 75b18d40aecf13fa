// Runs a user's script or command until a launch of one kernel is saved.
import { readFileSync, writeFileSync } from 'node:fs';
import { delimiter, dirname, join } from 'node:path';
import * as z from 'zod/mini';
import type { Limits } from '../../../core/gpu/gpu';
import { failureFrom, reportedSchema } from '../../../core/protocol/method';
import { siteSchema, type CallPlan } from '../../../core/protocol/runner';
import { Failure } from '../../../core/result/failure';
import { listWords } from '../../../core/result/format';
import type { CaptureCommand } from '../../store/commands';
import { hasAppeared, textIfPresent } from '../../system/files';
import { logOutput, runnerFolder, type Platform } from '../../system/platform';
import { runTool } from '../../system/processes';
import { pythonEnvironment } from './interpreter';
import { usedSchema, type Used } from './programInputs';

const TIME_LIMIT_MS = 30 * 60_000;
const MAX_LISTED = 12;
const MAX_FILES = 4;

const savedSchema = z.object({
  site: z.optional(siteSchema),
  python: z.string(),
  /** Whether the launch was made by code that `torch.compile` generated. */
  isCompiled: z.boolean(),
  /** An input that a generated file has filled with zeros, although it may hold indices. */
  zeros: z.optional(z.string()),
});
/** A script that ends without the launch reports only whether it succeeded. */
const outcomeSchema = z.union([
  z.object({ problem: reportedSchema }),
  savedSchema,
  z.object({ succeeded: z.boolean() }),
]);

export interface ProgramRequest {
  readonly python: string;
  readonly plan: CallPlan;
  readonly command: CaptureCommand;
  /** Whether the user asked for it to be run. If not, it may change none of their files. */
  readonly isApproved: boolean;
  readonly offline: Limits | undefined;
  readonly signal: AbortSignal | undefined;
}

function listSome(words: readonly string[], most: number): string {
  const distinct = [...new Set(words)];
  return `${listWords(distinct.slice(0, most))}${distinct.length > most ? ', and more' : ''}`;
}

/** Words what a program launched. Each row has a kernel's name, its file, and whether it was generated. */
function wordLaunched(rows: readonly string[][], { kernel, source }: CallPlan): string {
  const written = rows.filter(([, , mark]) => mark === undefined);
  const namesake = written.find(([name, file]) => name === kernel.name && file !== source.file);
  if (namesake) return `It launched the one in ${namesake[1] ?? ''}.`;
  const names = listSome(
    written.map(([name = '']) => `\`${name}\``),
    MAX_LISTED,
  );
  const files = rows.flatMap(([, file = '', mark]) => (mark === undefined ? [] : file));
  if (files.length === 0)
    return written.length > 0 ? `It launched ${names}.` : 'It launched no Triton kernel.';
  const generated = `kernels that \`torch.compile\` generated, which can be benchmarked in ${listSome(files, MAX_FILES)}.`;
  return written.length > 0
    ? `It launched ${names}. It also launched ${generated}`
    : `It launched only ${generated}`;
}

function neverLaunched(folder: string, { plan, command }: ProgramRequest, succeeded: boolean): Failure {
  const rows = textIfPresent(join(folder, 'launched.txt')).split('\n').filter(Boolean);
  const what = command.words.length > 0 ? 'The command' : 'The script';
  const wanted = command.launch > 1 ? `launch ${command.launch} of the kernel` : 'launching the kernel';
  const others = wordLaunched(
    rows.map((row) => row.split('\t')),
    plan,
  );
  return new Failure(
    'needs-launch',
    `${what} ${succeeded ? 'ended' : 'failed'} before ${wanted}. ${others}`,
    'The log has its output.',
    'see-log',
  );
}

/** The launch is saved in `folder`. Gives where it was made, or why it was not, and what the program used. */
export async function runUntilLaunch(
  platform: Platform,
  folder: string,
  request: ProgramRequest,
): Promise<{ saved: z.infer<typeof savedSchema> | Failure; used: Used }> {
  const { python, plan, command, isApproved, offline, signal } = request;
  const isScript = command.words.length === 0;
  writeFileSync(
    join(folder, 'request.json'),
    JSON.stringify({ ...plan, isScript, isApproved, launch: command.launch, offline }),
  );
  const fileLog = join(folder, 'files.log');
  writeFileSync(fileLog, '');
  const { PATH, PYTHONPATH } = platform.environment;
  const list = (...folders: (string | undefined)[]): string => folders.filter(Boolean).join(delimiter);
  const environment = {
    ...platform.environment,
    ...pythonEnvironment(platform, python),
    KERNEL_LENS_CAPTURE: folder,
    ...(isScript
      ? {}
      : {
          KERNEL_LENS_FILES: fileLog,
          PATH: list(dirname(python), PATH),
          PYTHONPATH: list(join(runnerFolder(platform), 'site'), PYTHONPATH),
        }),
  };
  const [program = python, ...args] = isScript ? [python, runnerFolder(platform), 'script'] : command.words;
  const outcomePath = join(folder, 'outcome.json');
  const { succeeded, output } = await runTool(program, args, {
    environment,
    folder: command.folder,
    signal,
    timeoutMs: TIME_LIMIT_MS,
    job: platform.job,
    isDone: () => hasAppeared(outcomePath),
  });
  logOutput(platform, output);
  const said: unknown = hasAppeared(outcomePath)
    ? JSON.parse(readFileSync(outcomePath, 'utf8'))
    : { succeeded };
  const outcome = outcomeSchema.parse(said);
  const saved =
    'problem' in outcome
      ? failureFrom(outcome.problem)
      : 'succeeded' in outcome
        ? neverLaunched(folder, request, outcome.succeeded)
        : outcome;
  return { saved, used: usedSchema.parse(said) };
}
