import { resolve } from 'node:path';
import { Option, type Command } from 'commander';
import { Failure } from '../core/result/failure';
import { MODES } from '../core/result/result';
import { parseSettings, SETTING_NAMES, type Settings } from '../core/settings';

export function collect(value: string, earlier: readonly string[] = []): string[] {
  return [...earlier, value];
}

const defaults = parseSettings({});
const toNumber = (text: string): number => (text.trim() === '' ? NaN : Number(text));
const toPath = (text: string): string => resolve(text);

/** The option for each setting that has one, by the commands that it concerns. */
const OPTIONS = {
  machine: {
    toolkitPath: new Option('--toolkit <folder>', 'use only the CUDA Toolkit in this folder').argParser(
      toPath,
    ),
    sanitizerPath: new Option('--sanitizer <file>', 'use this compute-sanitizer').argParser(toPath),
    ncuPath: new Option('--ncu <file>', 'use this Nsight Compute').argParser(toPath),
    pythonPath: new Option('--python <file>', 'use this Python interpreter').argParser((text: string) =>
      text.includes('/') ? toPath(text) : text,
    ),
    gpu: new Option('--gpu <number>', 'which of the visible GPUs to use, from 0').argParser(toNumber),
    launcher: new Option('--launcher <command>', 'use a GPU elsewhere, as with "srun --gres=gpu:1"'),
  },
  spreading: {
    jobs: new Option(
      '--jobs <count>',
      "spread it over this many of the launcher's jobs, or of the GPUs here",
    ).argParser(toNumber),
  },
  compiling: {
    arch: new Option('--arch <sm>', "compile for this architecture, such as sm_90 (default: the GPU's)"),
    assumedGpu: new Option(
      '--assume-gpu <name>',
      'report for this GPU, such as "RTX 4090", without having it',
    ),
    includePaths: new Option(
      '-I, --include <folder>',
      'search this folder for headers (repeatable)',
    ).argParser(collect),
    defines: new Option('-D, --define <name[=value]>', 'define a macro (repeatable)').argParser(collect),
    flags: new Option(
      '--flag <flag>',
      'pass a flag to the compiler, as written for nvcc (repeatable)',
    ).argParser(collect),
  },
  capturing: {
    captureLimitGib: new Option(
      '--capture-limit <GiB>',
      `the most that all captures may take (default: ${defaults.captureLimitGib})`,
    ).argParser(toNumber),
  },
  keeping: {
    historyLimitMib: new Option(
      '--history-limit <MiB>',
      "the most that these files' history may take; over 1024, it also raises the limit for all",
    ).argParser(toNumber),
  },
  timing: {
    mode: new Option('--mode <mode>', `how to time (default: ${defaults.mode})`).choices(MODES),
    memcheck: new Option('--no-memcheck', 'skip memcheck'),
    countWork: new Option('--no-counts', "do not count the kernel's operations and bytes"),
    budgetSeconds: new Option(
      '--budget <seconds>',
      `stop sampling after this long (default: ${defaults.budgetSeconds})`,
    ).argParser(toNumber),
    minimumSeconds: new Option(
      '--min-time <seconds>',
      'sample for at least this long, for a sustained figure',
    ).argParser(toNumber),
    lockClockMhz: new Option(
      '--lock-clock <MHz>',
      'hold the SM clock there while timing, which needs root',
    ).argParser(toNumber),
    timeoutSeconds: new Option(
      '--timeout <seconds>',
      `stop a launch that takes longer (default: ${defaults.timeoutSeconds})`,
    ).argParser(toNumber),
    sanitizerTimeoutSeconds: new Option(
      '--sanitizer-timeout <seconds>',
      `the same under the sanitizer (default: ${defaults.sanitizerTimeoutSeconds})`,
    ).argParser(toNumber),
  },
} satisfies Record<string, Partial<Record<keyof Settings, Option>>>;

const BY_SETTING = new Map(Object.values(OPTIONS).flatMap((group) => Object.entries<Option>(group)));

export function addSettingOptions(command: Command, ...groups: (keyof typeof OPTIONS)[]): Command {
  for (const group of groups) for (const option of Object.values(OPTIONS[group])) command.addOption(option);
  return command;
}

export function settingsOf(options: Readonly<Record<string, unknown>>): Settings {
  const given = SETTING_NAMES.map(
    (name) => [name, options[BY_SETTING.get(name)?.attributeName() ?? '']] as const,
  );
  return parseSettings(Object.fromEntries(given), (name) => BY_SETTING.get(name)?.long ?? name);
}

const badOption = (name: string, needs: string): Failure =>
  new Failure('input', `--${name} must be ${needs}.`, 'Correct it and run again.');

/** `needs` says in words what `isValid` accepts. */
export function numberOf(
  name: string,
  text: unknown,
  isValid: (value: number) => boolean,
  needs: string,
): number {
  const value = toNumber(String(text));
  if (isValid(value)) return value;
  throw badOption(name, needs);
}

export const isCount = (value: number): boolean => Number.isInteger(value) && value >= 1;

export function percentOf(text: string): number {
  const percent = /^\s*\d+(?:\.\d+)?\s*%?\s*$/.test(text) ? parseFloat(text) : undefined;
  if (percent !== undefined) return percent;
  throw badOption('fail-on-slower', 'a percentage, such as 2.5');
}
