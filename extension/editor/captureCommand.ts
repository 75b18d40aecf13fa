// Asks what to capture a kernel's launch from, and lets the user delete captures.
import { basename } from 'node:path';
import * as vscode from 'vscode';
import type { ProgramOffer } from '../core/capture/offers';
import type { TracedLaunch } from '../core/capture/tracedLaunch';
import { captureText, commandText } from '../core/capture/wording';
import type { Address } from '../core/protocol/panel';
import { Failure } from '../core/result/failure';
import { hasMain } from '../core/source/entryPoint';
import {
  Captures,
  lastCommandFor,
  recallCommand,
  type Benchmark,
  type CaptureCommand,
  type ProgramCommand,
} from '../engine';
import { settingsToRun } from './configuration';
import { findBenchmark, folderOf, plainLabel, type OpenBenchmark } from './documents';
import { askForLaunchNumber, chooseLaunch, chooseRecordedLaunch, type Recorder } from './launchChoices';
import { chooseProgram, placeOf, programOffered, SHELL } from './programs';
import { askForText, pickSeveral } from './prompts';

/** What to ask the user: as little as can be, only which launch, or the program too. */
export type Asking = 'least' | 'launch' | 'all';

/** A damaged record is treated as missing, because the next command replaces it. */
function lastWordsOf(benchmark: Benchmark): readonly string[] {
  try {
    return recallCommand(benchmark, process.env)?.words ?? [];
  } catch {
    return [];
  }
}

async function askForScriptCommand(
  benchmark: Benchmark,
  folder: string,
): Promise<ProgramCommand | undefined> {
  const { name } = benchmark.kernel;
  const earlier = lastWordsOf(benchmark);
  const typed = await askForText({
    title: `Capture a launch of ${name}`,
    value: earlier.length > 0 ? commandText(earlier) : '',
    placeHolder: 'pytest tests/test_ops.py -k large',
    prompt: 'A shell command that launches it, run in the workspace folder. Leave it empty to run this file.',
  });
  return typed === undefined ? undefined : { words: typed.trim() === '' ? [] : [...SHELL, typed], folder };
}

async function programsOffered({ document, benchmark }: OpenBenchmark): Promise<ProgramOffer[]> {
  const conditions = { settings: await settingsToRun(document.uri), folder: folderOf(document.uri) };
  const offers = (await benchmark.findOffers?.(conditions, process.env)) ?? [];
  return offers.filter((offer) => offer.kind !== 'wrapper');
}

/** Unless it `asks`, it takes the file's own `main`, the last command, or the `main` that includes the file. */
async function askForProgram(open: OpenBenchmark, asks: boolean): Promise<ProgramCommand | undefined> {
  const { document, benchmark } = open;
  const place = placeOf(document.uri);
  if (!asks && (hasMain(benchmark.source.text) || lastCommandFor(place, process.env)))
    return { words: [], folder: place.folder };
  const offers = programsOffered(open);
  const [likeliest] = asks ? [] : await offers;
  return likeliest?.kind === 'main'
    ? programOffered(likeliest, place)
    : chooseProgram(`Capture a launch of ${benchmark.kernel.name} from`, document.uri, offers);
}

/** Gives undefined if the user cancels. What is not asked is as in the kernel's last capture, if it has one. */
export async function askForCommand(
  recorder: Recorder,
  address: Address,
  asking: Asking,
  traced?: TracedLaunch,
): Promise<CaptureCommand | undefined> {
  const open = await findBenchmark(address);
  const { document, benchmark } = open;
  const { name, qualifiedName } = benchmark.kernel;
  const folder = folderOf(document.uri);
  const { capturesFrom, takesCapture } = benchmark.abilities();
  const isProgram = capturesFrom === 'program';
  if (!takesCapture)
    throw new Failure(
      'input',
      `${name} has a launch in its annotation, which comes first.`,
      `Remove that line${isProgram ? ', or give it `(captured)` as its arguments' : ''}.`,
    );
  if (!capturesFrom)
    throw new Failure('input', `${name} is no kernel, so it has no launch to capture.`, 'Use Benchmark.');
  const earlier = new Captures(process.env)
    .list()
    .find(
      ({ capture }) => capture?.file === benchmark.source.file && capture.kernel === qualifiedName,
    )?.capture;
  const repeated =
    earlier && asking !== 'all'
      ? { words: earlier.command, main: earlier.main, args: earlier.args, folder: earlier.workingFolder }
      : undefined;
  const program =
    repeated ??
    (await (isProgram ? askForProgram(open, asking === 'all') : askForScriptCommand(benchmark, folder)));
  if (!program) return undefined;
  if (asking === 'least') return { ...program, launch: earlier?.number ?? 1 };
  const choose: typeof chooseRecordedLaunch =
    asking === 'launch' || traced ? chooseRecordedLaunch : chooseLaunch;
  const launch = await (isProgram ? choose(recorder, open, program, traced) : askForLaunchNumber(name));
  return launch === undefined ? undefined : { ...program, launch };
}

export async function deleteCaptures(): Promise<void> {
  const store = new Captures(process.env);
  const items = store.list().map((stored) => {
    const { capture, folder, isNewer } = stored;
    return {
      label: plainLabel(capture?.kernel ?? (isNewer ? 'Of a newer release' : 'Damaged')),
      description: plainLabel(basename(capture?.file ?? '')),
      detail: plainLabel(capture ? captureText(capture) : folder),
      stored,
    };
  });
  if (items.length === 0) return void vscode.window.showInformationMessage('There are no captures.');
  const picked = await pickSeveral(items, {
    title: 'Captures: tick those to delete',
  });
  for (const { stored } of picked ?? []) store.delete(stored);
}
