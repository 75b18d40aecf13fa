import * as vscode from 'vscode';
import { usesCapture } from '../core/launch/checking';
import { wordResult } from '../core/result/wording';
import {
  hasLaunch,
  isPythonSubject,
  languageOf,
  benchmarksIn,
  type KernelOutline,
} from '../engine/backends/anySubject';
import { addressOf, hasKernels, plainLabel, sourceOf } from './documents';
import {
  fingerprinterOf,
  usesChangedFile,
  usesTooManyFiles,
  type Entry,
  type Kind,
  type Results,
} from './results';
import type { Watched } from './watched';

function stateCommands(entry: Entry, kind: Kind, isStale: boolean): vscode.Command[] {
  const { result, sweep, stage, address } = entry;
  const wording = kind === 'sweep' ? sweep : result && wordResult(result);
  if (!wording) {
    const title = `$(loading~spin)\u00a0${stage ?? ''}…`;
    return stage === undefined ? [] : [{ title, tooltip: 'Cancel', command: 'kernelLens.cancel' }];
  }
  const { headline, tone } = wording;
  const brief = plainLabel((kind === 'sweep' ? 'sweep: ' : '') + wording.brief);
  const icon = { bad: '$(error)\u00a0', doubtful: '$(warning)\u00a0', good: '', neutral: '' }[tone];
  const reason = usesTooManyFiles(result)
    ? 'It read too many files to follow, so its data may have changed'
    : 'The code or its data has changed';
  return [
    {
      title: isStale ? `$(history)\u00a0stale: ${brief}` : icon + brief,
      tooltip: isStale ? `${reason} since this: ${headline}` : headline,
      command: kind === 'sweep' ? 'kernelLens.showSweep' : 'kernelLens.showResult',
      arguments: [address],
    },
  ];
}

/** Above each kernel: Benchmark, Sweep, Trace and the latest results, for each of its cases. */
export class Lenses implements vscode.CodeLensProvider, vscode.Disposable {
  private readonly changed = new vscode.EventEmitter<void>();
  private readonly served = new WeakSet<vscode.TextDocument>();
  readonly onDidChangeCodeLenses = this.changed.event;

  constructor(
    private readonly results: Results,
    private readonly watched: Pick<Watched, 'has'>,
  ) {}

  /** Each event restarts VS Code's wait of 250 ms, so none is sent while the first lenses are still to come. */
  refresh(): void {
    if (vscode.window.visibleTextEditors.some(({ document }) => this.served.has(document)))
      this.changed.fire();
  }

  dispose(): void {
    this.changed.dispose();
  }

  provideCodeLenses(document: vscode.TextDocument): vscode.CodeLens[] {
    this.served.add(document);
    if (!hasKernels(document)) return [];
    const source = sourceOf(document);
    let fingerprintOf: ((kernel: KernelOutline) => string) | undefined;
    return source.kernels.flatMap((kernel) => {
      const line = source.lines.lineOf(kernel.start) - 1;
      const commands = benchmarksIn(source, kernel).flatMap((benchmark): vscode.Command[] => {
        const address = addressOf(document, benchmark);
        const title = address.case === undefined ? 'Benchmark' : `Benchmark [${plainLabel(address.case)}]`;
        const run = {
          title,
          tooltip: 'Time this kernel and check its memory accesses',
          command: 'kernelLens.benchmark',
          arguments: [address],
        };
        const trace = {
          title: 'Trace',
          tooltip: 'Also record its launches as a trace',
          command: 'kernelLens.trace',
          arguments: [address],
        };
        const sweep = {
          title: 'Sweep',
          tooltip: 'Time it over its axes, and find the best point',
          command: 'kernelLens.sweep',
          arguments: [address],
        };
        const states = (['benchmark', 'sweep'] as const).flatMap((kind) => {
          const entry = this.results.get(address, kind);
          if (!entry) return [];
          fingerprintOf ??= fingerprinterOf(document);
          return stateCommands(
            entry,
            kind,
            entry.fingerprint !== fingerprintOf(kernel) || usesChangedFile(entry.result),
          );
        });
        const edit = {
          title: 'Edit Launch',
          tooltip: 'Write its launch above it',
          command: 'kernelLens.editLaunch',
          arguments: [address],
        };
        const capture = {
          title: 'Capture',
          tooltip: 'Take its launch from a program that makes it',
          command: 'kernelLens.capture',
          arguments: [address],
        };
        const onSave = {
          title: '$(eye)\u00a0on save',
          tooltip: 'It is benchmarked at every save that changes it. Click to stop that.',
          command: 'kernelLens.toggleOnSave',
          arguments: [address],
        };
        if ('isReport' in kernel && kernel.isReport && !benchmark.case.launch) return [sweep, ...states];
        const isEditable = !hasLaunch(benchmark) && this.results.get(address)?.result !== undefined;
        const isCapturable = isPythonSubject(benchmark)
          ? isEditable && languageOf(benchmark) === 'triton'
          : !benchmark.case.launch || usesCapture(benchmark.case);
        return [
          run,
          sweep,
          trace,
          ...(isEditable ? [edit] : []),
          ...(isCapturable ? [capture] : []),
          ...(this.watched.has(address) ? [onSave] : []),
          ...states,
        ];
      });
      return commands.map((command) => new vscode.CodeLens(new vscode.Range(line, 0, line, 0), command));
    });
  }
}
