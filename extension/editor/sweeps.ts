import { randomUUID } from 'node:crypto';
import type * as vscode from 'vscode';
import type { Address, View } from '../core/protocol/panel';
import { checksOf, type Result } from '../core/result/result';
import type { Sweep } from '../core/sweep/sweep';
import { wordSweep } from '../core/sweep/wording';
import { isPythonSubject, type AnySubject } from '../engine/backends/anySubject';
import type { Engine } from '../engine/engine';
import { lineOf } from '../engine/backends/cuda/subject';
import type { Benchmarks } from './benchmarks';
import { settingsToRun } from './configuration';
import { addressOf, folderOf } from './documents';
import type { Panel } from './panel';
import { fingerprinterOf, type Entry, type Results } from './results';

const UPDATE_MS = 100;

export interface Entrant {
  readonly document: vscode.TextDocument;
  readonly subject: AnySubject;
}

function isAbout({ subject }: Entrant, { file, line, case: name }: Result): boolean {
  return file === subject.source.file && line === lineOf(subject) && name === subject.case.name;
}

/** The point whose diagnostics stand for the kernel's: a faulty one, else one with an error. */
function mostTelling(results: readonly Result[]): Result | undefined {
  return (
    results.find((result) => checksOf(result).some(({ verdict }) => verdict === 'errors')) ??
    results.find(({ diagnostics }) => diagnostics.some(({ severity }) => severity === 'error')) ??
    results[0]
  );
}

/** Starts sweeps, and keeps the panel and the lenses up to date with them. */
export class Sweeps {
  constructor(
    private readonly engine: Engine,
    private readonly benchmarks: Benchmarks,
    private readonly results: Results,
    private readonly panel: Panel,
  ) {}

  /** Supersedes the run before it. With `firstPointsOnly`, each result is its kernel's benchmark too. */
  async run(entrants: readonly Entrant[], firstPointsOnly = false): Promise<void> {
    const [first] = entrants;
    if (!first) return;
    const { panel, results } = this;
    const settings = await settingsToRun(
      first.document.uri,
      entrants.some(({ subject }) => isPythonSubject(subject)),
    );
    const signal = this.benchmarks.supersede();
    const entries = entrants.map((entrant): [Entrant, Entry] => {
      const { document, subject } = entrant;
      const fingerprint = fingerprinterOf(document)(subject.kernel);
      return [
        entrant,
        results.begin(addressOf(document, subject), fingerprint, firstPointsOnly ? 'benchmark' : 'sweep'),
      ];
    });
    const sweepId = randomUUID();
    const only = entries.length === 1 ? entries[0]?.[1] : undefined;
    const viewOf = (sweep: Sweep): View => ({
      sweep,
      sweepId,
      address: only?.address,
      fingerprint: only?.fingerprint,
    });
    const updateEntries = (sweep: Sweep, stage: string | undefined): void => {
      const summary = stage === undefined && !firstPointsOnly && { view: viewOf(sweep), ...wordSweep(sweep) };
      for (const [entrant, entry] of entries) {
        const result = mostTelling(sweep.results.filter((each) => isAbout(entrant, each)));
        results.update(entry, {
          result,
          stage: firstPointsOnly && result ? undefined : stage,
          ...(summary && { sweep: summary }),
        });
      }
    };

    let latest: Sweep = { axes: [], planned: 0, state: 'measuring', results: [] };
    let progress = 'Starting';
    const changed = new Set<number>();
    let timer: NodeJS.Timeout | undefined;
    const flush = (): void => {
      timer = undefined;
      if (panel.view.sweepId === sweepId) panel.updateSweep(latest, changed, progress);
      changed.clear();
      updateEntries(latest, progress);
    };
    panel.show({ ...viewOf(latest), progress });
    try {
      latest = await this.engine.sweep({
        subjects: entrants.map(({ subject }) => subject),
        settings,
        folder: folderOf(first.document.uri),
        firstPointsOnly,
        fingerprints: entries.map(([, { fingerprint }]) => fingerprint),
        signal,
        onUpdate: (sweep, indices, stage) => {
          [latest, progress] = [sweep, stage];
          for (const index of indices) changed.add(index);
          timer ??= setTimeout(flush, UPDATE_MS);
        },
      });
    } finally {
      clearTimeout(timer);
      if (latest.state !== 'finished') latest = { ...latest, state: 'cancelled' };
      if (panel.view.sweepId === sweepId) panel.update({ ...viewOf(latest), stale: panel.view.stale });
      updateEntries(latest, undefined);
    }
  }

  show(address: Address): void {
    const view = this.results.get(address, 'sweep')?.sweep?.view;
    if (!view) return;
    this.panel.show(view);
    this.benchmarks.refreshStaleness();
  }
}
