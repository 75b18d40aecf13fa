import * as vscode from 'vscode';
import { DATA_GLOB } from '../core/source/fileKinds';
import { Engine } from '../engine';
import { registerAnnotationEditing } from './annotationEditing';
import { Assemblies } from './assemblies';
import { answerPanel, commandsOf, reporting, type Parts } from './commands';
import { SECTION } from './configuration';
import { Diagnostics } from './diagnostics';
import { globOf, hasKernels, plainLabel, selectorOf, withoutLinks } from './documents';
import { registerKeptSources } from './keptRuns';
import { KernelFiles } from './kernelFiles';
import { KernelsView } from './kernelsView';
import { Lenses } from './lenses';
import { LineMarks } from './lineMarks';
import { OnSave } from './onSave';
import { Panel, PANEL_TYPE } from './panel';
import { Restorer } from './restoring';
import { Results } from './results';
import { Runs } from './runs';
import { Sweeps } from './sweeps';
import { Targets } from './targets';
import { registerDifferencePages } from './traceDifference';
import { registerTraceEditor } from './traceEditor';
import { registerRankPages } from './traceRanks';
import { TypedAxes } from './typedAxes';
import { tickStepsOf } from './walkthroughSteps';
import { Watched } from './watched';

const TYPING_PAUSE_MS = 250;
const STATUS_MS = 10_000;
const NOTIFICATION_GAP_MS = 3_600_000;

let active: Parts | undefined;

/** Tells the menus and the key binding whether the active file has kernels. */
function offerCommands(): void {
  const document = vscode.window.activeTextEditor?.document;

  void vscode.commands.executeCommand(
    'setContext',
    `${SECTION}.hasKernels`,
    !!document && hasKernels(document),
  );
}

let announcedMs = -Infinity;

/** A full history deletes a run after every new one, so most notices go only to the status bar. */
function announce(sentence: string): void {
  vscode.window.setStatusBarMessage(plainLabel(sentence), STATUS_MS);
  if (performance.now() - announcedMs < NOTIFICATION_GAP_MS) return;
  announcedMs = performance.now();
  void vscode.window.showInformationMessage(withoutLinks(sentence));
}

/** Only connects the parts. No process starts before the first benchmark. */
export function activate(context: vscode.ExtensionContext): void {
  const dist = vscode.Uri.joinPath(context.extensionUri, 'dist');
  const distFolder = dist.fsPath;
  const log = vscode.window.createOutputChannel('Kernel Lens');
  const engine = new Engine({ distFolder, environment: process.env, log: log.append.bind(log), announce });
  const results = new Results();
  const panel = new Panel(dist);
  const watched = new Watched(context.workspaceState);
  const runs = new Runs(engine, results, panel, watched);
  const onSave = new OnSave(watched, runs, results, engine.history, log);
  const assemblies = new Assemblies(engine, results);
  const restorer = new Restorer(engine.history, results, log);
  const kernelFiles = new KernelFiles((file) => void restorer.restoreFile(file));
  const kernelsView = new KernelsView(kernelFiles, results);
  const diagnostics = new Diagnostics(results);
  const lineMarks = new LineMarks(results);
  const sweeps = new Sweeps(engine, runs, results, panel, new TypedAxes(context.workspaceState));
  const targets = new Targets(panel);
  const parts = (active = {
    engine,
    runs,
    sweeps,
    results,
    panel,
    watched,
    targets,
    kernelFiles,
    assemblies,
    log,
    distFolder,
  });

  const lenses = new Lenses(results, watched);
  const refresh = (): void => {
    lenses.refresh();
    diagnostics.refresh();
    lineMarks.refresh();
    kernelsView.refresh();
  };
  let pause: NodeJS.Timeout | undefined;
  const refreshAfterPause = (document?: vscode.TextDocument): void => {
    // The log is a document too, and changes a lot.
    if (document?.uri.scheme === 'output') return;
    clearTimeout(pause);
    pause = setTimeout(() => {
      refresh();
      offerCommands();
      restorer.restoreVisible();
      sweeps.restoreVisible();
      runs.refreshStaleness();
    }, TYPING_PAUSE_MS);
  };

  const { workspace } = vscode;
  const watch = (
    glob: string,
    onEvent: (uri: vscode.Uri, isDeleted?: boolean) => void,
  ): vscode.Disposable => {
    const watcher = workspace.createFileSystemWatcher(glob);
    const onDeleted = watcher.onDidDelete((uri) => onEvent(uri, true));
    return vscode.Disposable.from(
      watcher,
      watcher.onDidChange(onEvent),
      watcher.onDidCreate(onEvent),
      onDeleted,
    );
  };
  const noticeSource = (uri: vscode.Uri, isDeleted = false): void => {
    refreshAfterPause();
    if (!isDeleted) onSave.notice(uri, false);
  };
  context.subscriptions.push(
    // A header or a reference's file may change outside the editor, as in a git checkout.
    ...[globOf(), DATA_GLOB].map((glob) => watch(glob, noticeSource)),
    // A result may have read a file of any kind.
    watch('**/*', (uri, isDeleted = false) => {
      kernelFiles.notice(uri, isDeleted);
      if (results.dependsOn(uri.fsPath)) noticeSource(uri);
    }),
    // A save also refreshes, since no watcher covers files outside the workspace or files with flags.
    workspace.onDidSaveTextDocument(refreshAfterPause),
    vscode.window.onDidChangeWindowState(() => refreshAfterPause()),

    // When a folder is deleted or renamed, the watchers report none of its files.
    workspace.onDidDeleteFiles(() => refreshAfterPause()),
    workspace.onDidRenameFiles(() => refreshAfterPause()),

    onSave,
    watched,
    targets,
    watched.onDidChange(refresh),
    assemblies,
    registerKeptSources(engine.history),
    vscode.window.onDidChangeVisibleTextEditors(() => refreshAfterPause()),
    log,
    results,
    panel,
    diagnostics,
    lineMarks,
    lenses,
    new vscode.Disposable(() => clearTimeout(pause)),
    kernelFiles,
    kernelsView,
    kernelFiles.onDidChange(() => kernelsView.refresh()),
    results.onDidChange(refresh),
    results.onDidChange(() => tickStepsOf(results)),
    vscode.window.onDidChangeActiveTextEditor(offerCommands),
    workspace.onDidOpenTextDocument(refreshAfterPause),
    workspace.onDidCloseTextDocument(refreshAfterPause),
    workspace.onDidChangeTextDocument(({ document }) => refreshAfterPause(document)),
    workspace.onDidChangeConfiguration((event) => {
      if (event.affectsConfiguration(SECTION)) refreshAfterPause();
    }),
    vscode.languages.registerCodeLensProvider(selectorOf(), lenses),
    registerAnnotationEditing(results),
    registerTraceEditor(dist),
    registerDifferencePages(dist),
    registerRankPages(dist),
    vscode.window.registerWebviewPanelSerializer(PANEL_TYPE, panel),
    panel.onDidRequest((request) => reporting(() => answerPanel(parts, request))),
    ...Object.entries(commandsOf(parts)).map(([name, command]) =>
      vscode.commands.registerCommand(`${SECTION}.${name}`, (argument: unknown, selected: unknown) =>
        reporting(() => command(argument, selected)),
      ),
    ),
  );
  refreshAfterPause();
}

export async function deactivate(): Promise<void> {
  active?.runs.cancel();
  await active?.engine.dispose();
}
