import * as vscode from 'vscode';
import { whyStale } from '../core/result/staleness';
import { wordResult } from '../core/result/wording';
import type { KernelOutline } from '../engine';
import { addressOf, hasKernels, plainLabel, sourceOf } from './documents';
import { fingerprinterOf, usesChangedFile, type Entry, type Kind, type Results } from './results';
import type { Watched } from './watched';

const ON_SAVE_TOOLTIP = 'It is benchmarked at every save that changes it. Click to stop that.';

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
  const reason = whyStale(result).replace(/^./, (first) => first.toUpperCase());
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

  /** No event is sent before the first lenses, because each one restarts VS Code's wait of 250 ms. */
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
      const commands = source.benchmarksOf(kernel).flatMap((benchmark): vscode.Command[] => {
        const address = addressOf(document, benchmark);
        const lens = (title: string, tooltip: string, name: string): vscode.Command => ({
          title,
          tooltip,
          command: `kernelLens.${name}`,
          arguments: [address],
        });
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
        const sweep = lens('Sweep', 'Time it over its axes, and find the best point', 'sweep');
        const { isSweepOnly, hasLaunch, capturesFrom, takesCapture } = benchmark.abilities();
        if (isSweepOnly) return [sweep, ...states];
        const title = address.case === undefined ? 'Benchmark' : `Benchmark [${plainLabel(address.case)}]`;
        const isEditable = !hasLaunch && this.results.get(address)?.result !== undefined;
        // The first run tries a script unasked, so Capture is offered only after that.
        const isCapturable = capturesFrom === 'script' ? isEditable : takesCapture && capturesFrom;
        return [
          lens(title, 'Time this kernel and check its memory accesses', 'benchmark'),
          sweep,
          lens('Trace', 'Also record its launches as a trace', 'trace'),
          ...(isEditable ? [lens('Edit Launch', 'Write its launch above it', 'editLaunch')] : []),
          ...(isCapturable
            ? [lens('Capture', 'Take its launch from a program that makes it', 'capture')]
            : []),
          ...(this.watched.has(address)
            ? [lens('$(eye)\u00a0on save', ON_SAVE_TOOLTIP, 'toggleOnSave')]
            : []),
          ...states,
        ];
      });
      return commands.map((command) => new vscode.CodeLens(new vscode.Range(line, 0, line, 0), command));
    });
  }
}
