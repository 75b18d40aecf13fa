import * as vscode from 'vscode';
import { Failure } from '../core/result/failure';
import { rememberWorkspaceCommand, type Engine, type RecordingRequest } from '../engine';
import { settingsToRun } from './configuration';
import { requireGpu } from './gpuCheck';
import { askForNumber, chooseProgram, placeOf } from './programs';
import { askForText, pickOne } from './prompts';
import { openAsTrace } from './traceEditor';

type Part = Pick<
  RecordingRequest,
  'delaySeconds' | 'durationSeconds' | 'scope' | 'skip' | 'isAlsoUnprofiled'
>;

const PARTS: (vscode.QuickPickItem & { ask: () => Promise<Part | undefined> })[] = [
  { label: 'All of it', ask: () => Promise.resolve({}) },
  {
    label: 'All of it, and an unprofiled run',
    description: 'runs it twice, for its true utilization',
    ask: () => Promise.resolve({ isAlsoUnprofiled: true }),
  },
  {
    label: 'One named range',
    description: 'an NVTX range or a record_function',
    ask: async () => {
      const scope = await askForText({ prompt: "The range's name." });
      const skip = scope
        ? await askForNumber('How many of them to pass over first?', '0', /^\d{1,9}$/)
        : undefined;
      return skip === undefined ? undefined : { scope, skip };
    },
  },
  {
    label: 'A stretch of time',
    ask: async () => {
      const delaySeconds = await askForNumber(
        'From how many seconds after it first uses CUDA?',
        '0',
        /^\d{1,4}(?:\.\d+)?$/,
      );
      if (delaySeconds === undefined) return undefined;
      const durationSeconds = await askForNumber(
        'For how many seconds?',
        '1',
        /^(?=.*[1-9])\d{1,4}(?:\.\d+)?$/,
      );
      return durationSeconds === undefined ? undefined : { delaySeconds, durationSeconds };
    },
  },
];

/** Records a program of the user's choice, and opens the trace of each of its processes. */
export async function traceProgram(engine: Engine, file: vscode.Uri | undefined): Promise<void> {
  const uri = file ?? vscode.workspace.workspaceFolders?.[0]?.uri;
  if (!uri) throw new Failure('input', 'No folder is open.', 'Open the folder of the program.');
  await requireGpu(engine, uri);
  const program = await chooseProgram('Trace a program', uri);
  const part = program && (await (await pickOne(PARTS, { title: 'Record' }))?.ask());
  if (!program || !part) return;
  const settings = await settingsToRun(uri);
  const progress = {
    location: vscode.ProgressLocation.Notification,
    title: 'Trace a Program',
    cancellable: true,
  };
  const recording = await vscode.window.withProgress(progress, async (shown, token) => {
    const cancelling = new AbortController();
    token.onCancellationRequested(() => cancelling.abort());
    const onProgress = (message: string): void => shown.report({ message });
    return engine
      .record({ ...program, ...part, settings, signal: cancelling.signal, onProgress })
      .catch((error: unknown) => {
        if (!cancelling.signal.aborted) throw error;
      });
  });
  if (!recording) return;
  rememberWorkspaceCommand(placeOf(uri), program, process.env);
  for (const path of recording.paths) await openAsTrace(vscode.Uri.file(path));
  if (recording.failure !== undefined)
    void vscode.window.showWarningMessage(`${recording.failure} The log has its output.`);
}
