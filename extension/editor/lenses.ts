import * as vscode from 'vscode';
import type { Address } from '../core/protocol/panel';
import { capitalised } from '../core/result/format';
import { lensText } from '../core/result/lensText';
import { whyStale } from '../core/result/staleness';
import { wordResult } from '../core/result/wording';
import type { Benchmark, KernelOutline } from '../engine';
import { addressOf, hasKernels, plainLabel, sourceOf } from './documents';
import {
  fingerprinterOf,
  hasEditedKernel,
  usesChangedFile,
  type Entry,
  type Kind,
  type Results,
} from './results';
import type { Watched } from './watched';

const TONE_ICONS = { bad: '$(error)\u00a0', doubtful: '$(warning)\u00a0', good: '', neutral: '' };

/** Given the addresses of several cases, the command asks for one. */
function lens(title: string, tooltip: string, name: string, target: Address | Address[]): vscode.Command {
  return { title, tooltip, command: `kernelLens.${name}`, arguments: [target] };
}

function stateLenses(entry: Entry, kind: Kind, isStale: boolean): vscode.Command[] {
  const { result, sweep, stage, address } = entry;
  const wording = kind === 'sweep' ? sweep : result && wordResult(result);
  if (!wording) {
    const title = `$(loading~spin)\u00a0${stage ?? ''}…`;
    return stage === undefined ? [] : [{ title, tooltip: 'Cancel', command: 'kernelLens.cancel' }];
  }
  const { headline, brief, tone } = wording;
  const text =
    kind === 'benchmark' && result ? lensText(result, isStale) : `${isStale ? 'stale: ' : ''}sweep: ${brief}`;
  const reason = capitalised(whyStale(result));
  return [
    lens(
      (isStale ? '$(history)\u00a0' : TONE_ICONS[tone]) + plainLabel(text),
      isStale ? `${reason} since this: ${headline}` : headline,
      kind === 'sweep' ? 'showSweep' : 'showResult',
      address,
    ),
  ];
}

function benchmarkLens(address: Address, isWatched: boolean): vscode.Command {
  const name = address.case === undefined ? '' : ` [${plainLabel(address.case)}]`;
  const onSave = isWatched ? '. It also runs at every save that changes it.' : '';
  const title = `Benchmark${name}${isWatched ? '\u00a0$(eye)' : ''}`;
  return lens(title, `Time this kernel and check its memory accesses${onSave}`, 'benchmark', address);
}

/** The ways to get a launch leave the menu when they are the next thing to do. */
function launchLenses(benchmark: Benchmark, address: Address): vscode.Command[] {
  const { hasLaunch, capturesFrom, takesCapture } = benchmark.abilities();
  return [
    ...(hasLaunch ? [] : [lens('Edit Launch', 'Write its launch above it', 'editLaunch', address)]),
    ...(takesCapture && capturesFrom
      ? [lens('Capture', 'Take its launch from a program that makes it', 'capture', address)]
      : []),
  ];
}

/** Above each kernel: Benchmark and the latest result for each case, and then Sweep, Trace and a menu. */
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
      const cases = source
        .benchmarksOf(kernel)
        .map((benchmark) => ({ benchmark, address: addressOf(document, benchmark) }));
      const stateOf = (address: Address, kind: Kind): vscode.Command[] => {
        const entry = this.results.get(address, kind);
        if (!entry) return [];
        fingerprintOf ??= fingerprinterOf(document);
        const isStale =
          entry.fingerprint !== fingerprintOf(kernel) ||
          usesChangedFile(entry.result) ||
          hasEditedKernel(entry.others);
        return stateLenses(entry, kind, isStale);
      };
      const timed = cases.filter(({ benchmark }) => !benchmark.abilities().isSweepOnly);
      const addresses = cases.map(({ address }) => address);
      const commands = [
        ...timed.flatMap(({ benchmark, address }) => [
          benchmarkLens(address, this.watched.has(address)),
          ...stateOf(address, 'benchmark'),
          ...(this.results.get(address)?.result?.status === 'needs-launch'
            ? launchLenses(benchmark, address)
            : []),
        ]),
        lens('Sweep', 'Time it over its axes, and find the best point', 'sweep', addresses),
        ...(timed.length > 0
          ? [
              lens('Trace', 'Also record its launches as a trace', 'trace', addresses),
              lens('More…', 'Profile, compare, capture and other actions', 'showActions', addresses),
            ]
          : []),
        ...addresses.flatMap((address) => stateOf(address, 'sweep')),
      ];
      const line = source.lines.lineOf(kernel.start) - 1;
      return commands.map((command) => new vscode.CodeLens(new vscode.Range(line, 0, line, 0), command));
    });
  }
}
