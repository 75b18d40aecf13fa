import { randomUUID } from 'node:crypto';
import type { Address, View } from '../core/protocol/panel';
import { checksOf, type Result } from '../core/result/result';
import type { Sweep } from '../core/sweep/sweep';
import { wordSweep } from '../core/sweep/wording';
import { lineOf, type Benchmark, type Engine } from '../engine';
import { settingsToRun } from './configuration';
import { addressOf, folderOf, type OpenBenchmark } from './documents';
import type { Panel } from './panel';
import { fingerprinterOf, type Entry, type Results } from './results';
import type { Runs } from './runs';

const UPDATE_MS = 100;

function isAbout(benchmark: Benchmark, { file, line, case: name }: Result): boolean {
  return file === benchmark.source.file && line === lineOf(benchmark) && name === benchmark.case.name;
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
    private readonly runs: Runs,
    private readonly results: Results,
    private readonly panel: Panel,
  ) {}

  /** Cancels the previous run. With `firstPointsOnly`, each result also becomes its kernel's benchmark. */
  async run(openBenchmarks: readonly OpenBenchmark[], firstPointsOnly = false): Promise<void> {
    const [first] = openBenchmarks;
    if (!first) return;
    const { panel, results } = this;
    const settings = await settingsToRun(
      first.document.uri,
      openBenchmarks.some(({ benchmark }) => benchmark.source.backend.needsInterpreter),
    );
    const signal = this.runs.supersede();
    const kind = firstPointsOnly ? 'benchmark' : 'sweep';
    const entries = openBenchmarks.map(({ document, benchmark }): [Benchmark, Entry] => {
      const fingerprint = fingerprinterOf(document)(benchmark.kernel);
      return [benchmark, results.begin(addressOf(document, benchmark), fingerprint, kind)];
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
      for (const [benchmark, entry] of entries) {
        const result = mostTelling(sweep.results.filter((each) => isAbout(benchmark, each)));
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
        benchmarks: openBenchmarks.map(({ benchmark }) => benchmark),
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
    this.runs.refreshStaleness();
  }
}
