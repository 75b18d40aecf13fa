// Asks which of a program's launches to capture.
import * as vscode from 'vscode';
import { costText, shapeText } from '../core/capture/launches';
import { groupLike, type TracedLaunch } from '../core/capture/tracedLaunch';
import type { ProgramCommand } from '../engine';
import type { Parts } from './commands';
import { settingsToRun } from './configuration';
import { folderOf, plainLabel, withoutLinks, type OpenBenchmark } from './documents';
import { askForNumber } from './programs';
import { pickOne } from './prompts';

export type Recorder = Pick<Parts, 'engine' | 'runs'>;

/**
 * Records the program, and takes its launch that is like `traced`, or else proposes its costliest. Undefined if
 * the user declines.
 */
export async function chooseRecordedLaunch(
  { engine, runs }: Recorder,
  { document, benchmark }: OpenBenchmark,
  command: ProgramCommand,
  traced?: TracedLaunch,
): Promise<number | undefined> {
  const { name } = benchmark.kernel;
  const conditions = { settings: await settingsToRun(document.uri), folder: folderOf(document.uri) };
  const cancelling = new AbortController();
  const signal = AbortSignal.any([runs.supersede(), cancelling.signal]);
  const { launches, notes } = await vscode.window.withProgress(
    {
      location: vscode.ProgressLocation.Notification,
      title: `Listing the launches of ${name}`,
      cancellable: true,
    },
    (shown, token) => {
      token.onCancellationRequested(() => cancelling.abort());
      const onProgress = (message: string): void => shown.report({ message: withoutLinks(message) });
      return engine.listLaunches(benchmark, { ...conditions, command, signal, onProgress });
    },
  );
  const alike = traced && groupLike(traced, launches)?.number;
  if (alike !== undefined) return alike;
  const items = launches
    .filter(({ number }) => number !== undefined)
    .map((group, i) => ({
      label: `Launch ${group.number ?? ''}: ${costText(group)}`,
      description: `${shapeText(group)}${i === 0 ? ' · the costliest' : ''}`,
      detail: plainLabel(group.instance),
      number: group.number,
    }));
  const picked = await pickOne(items, {
    title: `Capture which launch of ${name}?`,
    placeHolder: [...(traced ? ["None is like the trace's launch."] : []), ...notes].join(' '),
    matchOnDescription: true,
    matchOnDetail: true,
  });
  return picked?.number;
}

export function askForLaunchNumber(name: string): Promise<number | undefined> {
  const prompt = `Which launch of ${name}, counted from 1?`;
  return askForNumber(prompt, '1', /^[1-9]\d{0,14}$/, 'Give a whole number from 1.');
}

export async function chooseLaunch(
  recorder: Recorder,
  open: OpenBenchmark,
  command: ProgramCommand,
): Promise<number | undefined> {
  const { name } = open.benchmark.kernel;
  const ways = [
    {
      label: 'Choose by instance, shape and time',
      description: 'records the program first, and proposes the costliest',
      ask: () => chooseRecordedLaunch(recorder, open, command),
    },
    { label: 'The first launch', ask: () => Promise.resolve(1) },
    { label: 'Enter its number…', ask: () => askForLaunchNumber(name) },
  ];
  return (await pickOne(ways, { title: `Capture which launch of ${name}?` }))?.ask();
}
