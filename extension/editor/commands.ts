import { join } from 'node:path';
import * as vscode from 'vscode';
import { tracedLaunchSchema, type TracedLaunch } from '../core/capture/tracedLaunch';
import { addressSchema, type Address, type PanelRequest, type View } from '../core/protocol/panel';
import { Failure, problemOf } from '../core/result/failure';
import type { Tool } from '../core/result/result';
import { followLine } from '../core/source/lineEdits';
import { isFile, lineOf, readText, type Engine } from '../engine';
import { applyTuning } from './applyTuning';
import type { Assemblies } from './assemblies';
import { chooseBaseline } from './baselineChoices';
import { benchmarkFiles } from './benchmarkFiles';
import { askForCommand, deleteCaptures, type Asking } from './captureCommand';
import { settingsToRun } from './configuration';
import { findBenchmark, folderOf, ownerAt, reveal, uriOf, withoutLinks } from './documents';
import { editLaunch, findLaunch } from './editLaunch';
import { requireGpu } from './gpuCheck';
import { diffSource, pickRun } from './keptRuns';
import { showActions } from './kernelActions';
import type { KernelFiles } from './kernelFiles';
import { fileOfRow } from './kernelsView';
import { takeOffer } from './offers';
import type { Panel } from './panel';
import { pickOne } from './prompts';
import type { Results } from './results';
import type { Runs } from './runs';
import { pickSavedResult, saveCopy, saveResult, saveSweep } from './savedResults';
import { chooseAxes, chooseKernels } from './sweepChoices';
import type { Sweeps } from './sweeps';
import type { Targets } from './targets';
import { compareTraces } from './traceDifference';
import { openAsTrace } from './traceEditor';
import { traceProgram } from './traceProgram';
import { openRanks } from './traceRanks';
import { useValues } from './useValues';
import { tickStep } from './walkthroughSteps';
import type { Watched } from './watched';

export interface Parts {
  readonly engine: Engine;
  readonly runs: Runs;
  readonly sweeps: Sweeps;
  readonly results: Results;
  readonly panel: Panel;
  readonly watched: Watched;
  readonly targets: Targets;
  readonly kernelFiles: KernelFiles;
  readonly assemblies: Assemblies;
  readonly log: vscode.OutputChannel;
  readonly distFolder: string;
}

const OTHER_TOOLS: (vscode.QuickPickItem & { label: Tool })[] = [
  { label: 'racecheck', description: 'races in shared memory' },
  { label: 'initcheck', description: 'reads of memory that nothing wrote' },
  { label: 'synccheck', description: 'misused barriers' },
];

const RUNS_A_POINT: readonly PanelRequest['kind'][] = ['rerun', 'compare', 'assembly', 'useValues'];

/** Shows a failure with its remedy. */
export async function reporting(action: () => unknown): Promise<void> {
  try {
    await action();
  } catch (error) {
    const { kind, cause, remedy } = problemOf(error);
    if (kind === 'cancelled') return;
    void vscode.window.showErrorMessage(withoutLinks(`${cause} ${remedy}`));
  }
}

/** Every path to a compiler, a tool or the GPU passes through here. */
async function ifTrusted(action: () => Promise<void>): Promise<void> {
  if (vscode.workspace.isTrusted) return action();
  const manage = 'Manage Workspace Trust';
  const choice = await vscode.window.showWarningMessage(
    'Kernel Lens compiles and runs nothing in an untrusted workspace.',
    manage,
  );
  if (choice === manage) await vscode.commands.executeCommand('workbench.trust.manage');
}

function checkSetup({ engine, panel, runs, targets }: Parts): Promise<void> {
  return ifTrusted(async () => {
    const uri = targets.file();
    const settings = await settingsToRun(uri, true);
    let waiting = { progress: 'Checking the setup' };
    const signal = runs.supersede();
    panel.show(waiting);
    const onProgress = (progress: string): void => {
      if (panel.view === waiting) panel.update((waiting = { progress }));
    };
    const setup = await engine.examineSetup({ settings, folder: uri && folderOf(uri), signal, onProgress });
    if (panel.view === waiting) panel.update({ setup });
    tickStep('setup');
  });
}

async function capture(parts: Parts, address: Address, asking: Asking, traced?: TracedLaunch): Promise<void> {
  await requireGpu(parts.engine, vscode.Uri.parse(address.uri));
  const command = await askForCommand(parts, address, asking, traced);
  if (command) await parts.runs.run(address, { command });
}

async function compare({ engine, runs }: Parts, address: Address, point?: View['point']): Promise<void> {
  await requireGpu(engine, vscode.Uri.parse(address.uri));
  const baseline = await chooseBaseline(engine.history, address);
  if (baseline) await runs.run(address, { ...(point ? { point } : runs.lastChoices(address)), baseline });
}

/** The keys are the names after `kernelLens.`. `Targets` says which kernel an argument means. */
export function commandsOf(parts: Parts): Record<string, (argument: unknown, selected?: unknown) => unknown> {
  const { engine, runs, sweeps, results, panel, watched, targets, kernelFiles, assemblies, log, distFolder } =
    parts;
  const atKernel = (action: (address: Address) => Promise<void>) => async (argument: unknown) => {
    const address = await targets.kernel(argument);
    if (address) await action(address);
  };
  const runningAt = (action: (address: Address) => Promise<void>) => (argument: unknown) =>
    ifTrusted(() => atKernel(action)(argument));
  return {
    benchmark: runningAt((address) => runs.run(address)),
    trace: runningAt((address) => runs.run(address, { recordTrace: true })),
    profile: runningAt((address) => runs.run(address, { ...runs.lastChoices(address), profile: true })),
    tune: runningAt(async (address) => {
      await requireGpu(engine, vscode.Uri.parse(address.uri));
      await sweeps.tune(await findLaunch(parts, address));
    }),
    sweep: runningAt(async (address) => {
      const openBenchmarks = await chooseAxes(await findLaunch(parts, address), sweeps.typedAxes);
      if (openBenchmarks) await sweeps.run(openBenchmarks);
    }),
    compare: runningAt((address) => compare(parts, address)),
    showActions: atKernel((address) => showActions(address, watched.has(address))),
    showHistory: atKernel(async (address) => {
      const run = await pickRun(engine.history, address, 'Show which run?');
      if (run) await runs.showKept(address, run.id);
    }),
    toggleOnSave: runningAt(async (address) => {
      await watched.toggle(address);
      await runs.refreshHistoryChart();
      // It runs once now, so that the first save has a baseline.
      if (watched.has(address) && !results.get(address)) await runs.run(address);
    }),
    showPtx: runningAt((address) => assemblies.showCurrent(address, 'ptx')),
    showSass: runningAt((address) => assemblies.showCurrent(address, 'sass')),
    capture: runningAt((address) => capture(parts, address, 'least')),
    captureOther: (argument, traced) =>
      runningAt((address) => capture(parts, address, 'all', tracedLaunchSchema.safeParse(traced).data))(
        argument,
      ),
    deleteCaptures,
    traceProgram: () => ifTrusted(() => traceProgram(engine, targets.file())),
    editLaunch: runningAt((address) => editLaunch(parts, address, results.get(address))),
    sweepKernels: () => ifTrusted(async () => sweeps.run((await chooseKernels(sweeps.typedAxes)) ?? [])),
    benchmarkAll: () => ifTrusted(() => benchmarkFiles(parts, [targets.file() ?? []].flat())),
    benchmarkWorkspace: () =>
      ifTrusted(async () =>
        benchmarkFiles(
          parts,
          (await kernelFiles.list()).map(({ uri }) => uri),
        ),
      ),
    benchmarkRow: (row) => {
      const uri = fileOfRow(row);
      return ifTrusted(() =>
        uri ? benchmarkFiles(parts, [uri]) : atKernel((address) => runs.run(address))(row),
      );
    },
    refreshKernels: () => kernelFiles.forget(),
    showKernel: atKernel(async (address) => {
      const { document, benchmark } = await findBenchmark(address);
      await reveal(document.uri, lineOf(benchmark));
      if (results.get(address)) runs.show(address);
    }),
    exportSweep: () => saveSweep(panel.view.sweep, undefined, distFolder),
    showSweep: (address) => sweeps.show(addressSchema.parse(address)),
    openTrace: openAsTrace,
    compareTraces: (clicked, selected) => compareTraces(vscode.Uri.file(distFolder), clicked, selected),
    openRanks: (clicked, selected) => openRanks(vscode.Uri.file(distFolder), clicked, selected),
    check: runningAt(async (address) => {
      await requireGpu(engine, vscode.Uri.parse(address.uri));
      const picked = await pickOne(OTHER_TOOLS, { title: 'Look for' });
      if (picked) await runs.run(address, { tools: [picked.label] });
    }),
    cancel: () => runs.cancel(),
    showResult: (address) => runs.show(addressSchema.parse(address)),
    openResult: async (uri) => {
      const view = await pickSavedResult(uri instanceof vscode.Uri ? uri : undefined);
      if (view) panel.show(view);
    },
    // The example opens as a copy, so that it can be edited.
    openExample: async () => {
      const content = readText(join(distFolder, '../examples/saxpy.cu'));
      await vscode.window.showTextDocument(
        await vscode.workspace.openTextDocument({ language: 'cuda-cpp', content }),
      );
    },
    checkSetup: () => checkSetup(parts),
    showLog: () => log.show(true),
  };
}

export async function answerPanel(parts: Parts, request: PanelRequest): Promise<void> {
  const { engine, runs, sweeps, results, panel } = parts;
  const { kind, pointIndex } = request;
  const view =
    pointIndex === undefined ? panel.view : sweeps.viewOfPoint(pointIndex, RUNS_A_POINT.includes(kind));
  const { address, result, point } = view;
  switch (request.kind) {
    case 'rerun':
      return (
        address &&
        ifTrusted(() =>
          runs.run(address, {
            instance: runs.lastChoices(address).instance,
            ...request,
            point: request.instance === undefined ? point : undefined,
          }),
        )
      );
    case 'save':
      return result && saveResult(result);
    case 'export':
      return saveSweep(panel.view.sweep, request.format, parts.distFolder);
    case 'saveTrace':
      return result && saveCopy('Save Trace', result.trace?.path, result);
    case 'saveReport':
      return result && saveCopy('Save Nsight Compute Report', result.profile?.reportPath, result);
    case 'editLaunch':
      return address && ifTrusted(() => editLaunch(parts, address, view));
    case 'useValues':
      return address && result && point && ifTrusted(() => useValues(address, view, point.values));
    case 'applyTuning':
      return ifTrusted(() => applyTuning(parts));
    case 'showSweep':
      return address && sweeps.show(address);
    case 'compare':
      return address && ifTrusted(() => compare(parts, address, point));
    case 'offer': {
      const offer = result?.offers?.[request.index];
      return address && offer && ifTrusted(() => takeOffer(parts, address, offer, request.choosesLaunch));
    }
    case 'chooseLaunch':
      return address && ifTrusted(() => capture(parts, address, 'launch'));
    case 'capture':
    case 'captureOther':
    case 'toggleOnSave':
    case 'tune':
      await commandsOf(parts)[request.kind]?.(address);
      return;
    case 'openRun':
      return address && runs.showKept(address, request.id);
    case 'pin':
    case 'unpin':
      if (address)
        await engine.history.pin(ownerAt(address), request.kind === 'pin' ? request.id : undefined);
      return runs.refreshHistoryChart();
    case 'diffSource':
      return address && diffSource(engine.history, address, request.id);
    case 'assembly':
      return (
        address &&
        result &&
        ifTrusted(() =>
          // No code is kept for a sweep's point, so it is compiled again.
          !point || request.id !== undefined
            ? parts.assemblies.showOf(address, request.form, result, request.id)
            : parts.assemblies.showCurrent(address, request.form, point),
        )
      );
    case 'reveal': {
      const uri = uriOf(request.file);
      if (uri.scheme === 'file' && !isFile(request.file)) {
        throw new Failure(
          'input',
          `${request.file} is not on this machine.`,
          'Open the result where it was measured to follow its links.',
        );
      }
      const edits =
        (address &&
          results
            .get(address, (panel.view.sweep ?? point) ? 'sweep' : 'benchmark')
            ?.edits.get(request.file)) ??
        [];
      await reveal(uri, followLine(request.line, edits).line, request.column);
      return;
    }
    default:
      await commandsOf(parts)[request.kind]?.(undefined);
  }
}
