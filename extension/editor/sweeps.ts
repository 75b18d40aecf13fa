import { randomUUID } from 'node:crypto';
import * as vscode from 'vscode';
import type { Address, SweptKernel, View } from '../core/protocol/panel';
import { Failure, problemOf } from '../core/result/failure';
import { markedPointOf } from '../core/sweep/marked';
import { isAbout } from '../core/sweep/points';
import { assignmentsAt, hasAxis, partsOf } from '../core/sweep/pointValues';
import type { Sweep } from '../core/sweep/sweep';
import { wordSweep } from '../core/sweep/wording';
import { benchmarksIn, KeptSweeps, lineOf, type Engine, type SweepRequest } from '../engine';
import { settingsToRun } from './configuration';
import { addressOf, folderOf, hasKernels, ownerAt, sourceOf, withoutLinks } from './documents';
import type { Panel } from './panel';
import { fingerprinterOf, type Entry, type Results } from './results';
import type { Runs } from './runs';
import type { Swept } from './sweepChoices';
import { hasSecret, type TypedAxes } from './typedAxes';

const UPDATE_MS = 100;

function sweptKernelOf({ document, benchmark, typed = [] }: Swept, hasPoints: boolean): SweptKernel {
  const axes = benchmark
    .assignments()
    .flatMap(({ name, text }) => (hasAxis(text) ? `${name} = ${text}` : []));
  const own = typed.filter((text) => benchmark.takesOverride(partsOf(text)[0]));
  return {
    address: addressOf(document, benchmark),
    fingerprint: fingerprinterOf(document)(benchmark.kernel),
    file: benchmark.source.file,
    line: lineOf(benchmark),
    instance: benchmark.instance,
    // A secret is not stored. Its name stays as an axis without values, so that no point runs without it.
    assignments: hasPoints
      ? [...axes, ...own].map((text) => (hasSecret(text) ? `${partsOf(text)[0]} = sweep()` : text))
      : undefined,
  };
}

/** Starts sweeps, keeps the panel and the lenses up to date with them, and brings them back after a reload. */
export class Sweeps {
  private readonly kept = new KeptSweeps(process.env);
  private readonly restored = new WeakSet<vscode.TextDocument>();

  constructor(
    private readonly engine: Engine,
    private readonly runs: Runs,
    private readonly results: Results,
    private readonly panel: Panel,
    readonly typedAxes: TypedAxes,
  ) {}

  /** Cancels the previous run. With `firstPointsOnly`, each result also becomes its kernel's benchmark. */
  run(openBenchmarks: readonly Swept[], firstPointsOnly = false): Promise<void> {
    return this.follow(openBenchmarks, firstPointsOnly, (request) => this.engine.sweep(request));
  }

  /** Cancels the previous run. A tuning is shown and kept as the sweep of the points that it tries. */
  tune(opened: Swept): Promise<void> {
    return this.follow([opened], false, (request) =>
      this.engine.tune({ ...request, benchmark: opened.benchmark, budget: {} }),
    );
  }

  private async follow(
    openBenchmarks: readonly Swept[],
    firstPointsOnly: boolean,
    start: (request: SweepRequest) => Promise<Sweep>,
  ): Promise<void> {
    const [first] = openBenchmarks;
    if (!first) return;
    const { panel, results } = this;
    const settings = await settingsToRun(
      first.document.uri,
      openBenchmarks.some(({ benchmark }) => benchmark.source.backend.needsInterpreter),
    );
    const signal = this.runs.supersede();
    const kind = firstPointsOnly ? 'benchmark' : 'sweep';
    const entries = openBenchmarks.map((swept) => {
      const kernel = sweptKernelOf(swept, !firstPointsOnly);
      return {
        kernel,
        earlier: firstPointsOnly ? results.get(kernel.address) : undefined,
        entry: results.begin(kernel.address, kernel.fingerprint, kind),
        isTyped: !!swept.typed?.length,
      };
    });
    for (const { entry } of firstPointsOnly ? [] : entries)
      entry.others = entries.flatMap(({ entry: { address, fingerprint } }) =>
        address === entry.address ? [] : { address, fingerprint },
      );
    const sweepId = randomUUID();
    const only = entries.length === 1 ? entries[0]?.entry : undefined;
    const viewOf = (sweep: Sweep): View => ({
      sweep,
      sweepId,
      sweptKernels: entries.map(({ kernel }) => kernel),
      address: only?.address,
      fingerprint: only?.fingerprint,
    });
    const updateEntries = (sweep: Sweep, stage: string | undefined): void => {
      const summary = stage === undefined && !firstPointsOnly && { view: viewOf(sweep), ...wordSweep(sweep) };
      for (const { kernel, entry, isTyped } of entries) {
        const points = sweep.results.filter((each) => isAbout(kernel, each));
        const isFinished = sweep.state === 'finished';
        const result = firstPointsOnly ? points[0] : markedPointOf(points, { isFinished, isTyped });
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
      latest = await start({
        benchmarks: openBenchmarks.map(({ benchmark }) => benchmark),
        settings,
        folder: folderOf(first.document.uri),
        firstPointsOnly,
        fingerprints: entries.map(({ entry }) => entry.fingerprint),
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
      for (const { earlier, entry } of entries) if (earlier?.result) results.putBack(earlier, entry);
    }
    if (!firstPointsOnly)
      await this.keep(
        viewOf(latest),
        entries.map(({ entry }) => entry),
      );
  }

  async show(address: Address): Promise<void> {
    const sweep = this.results.get(address, 'sweep')?.sweep;
    if (!sweep) return;
    this.panel.show(sweep.view ?? (await this.kept.read(ownerAt(address))));
    this.runs.refreshStaleness();
  }

  /** Gives the kernels of each visible file their last sweeps, once. */
  restoreVisible(): void {
    for (const { document } of vscode.window.visibleTextEditors) {
      if (document.uri.scheme !== 'file' || this.restored.has(document) || !hasKernels(document)) continue;
      this.restored.add(document);
      for (const benchmark of benchmarksIn(sourceOf(document))) {
        const address = addressOf(document, benchmark);
        if (!this.results.get(address, 'sweep')) this.restore(address);
      }
    }
  }

  /** The view that a point of the panel's sweep would have as a result of its own. */
  viewOfPoint(index: number, needsValues: boolean): View {
    const { sweep, sweptKernels } = this.panel.view;
    const result = sweep?.results[index];
    const kernel = result && sweptKernels?.find((each) => isAbout(each, result));
    if (!kernel) return { result };
    const { address, fingerprint, assignments, instance } = kernel;
    const { proposed = [] } = sweep.tuning ?? {};
    // Tune rewrites an inferred launch so that it follows the axes, and a plain run would not.
    if (needsValues && proposed.length > 0 && result.inference)
      throw new Failure(
        'input',
        "This point's launch exists only in its tuning.",
        'Apply the winner, or write the launch with Edit Launch and tune again.',
      );
    const point =
      needsValues && assignments
        ? {
            values: assignmentsAt(result.point?.at ?? {}, [...assignments, ...proposed.filter(hasAxis)]),
            instance,
          }
        : undefined;
    return { result, address, fingerprint, point };
  }

  private restore(address: Address): void {
    const kept = this.kept.find(ownerAt(address));
    if (kept)
      this.results.restoreSweep(
        { address, fingerprint: kept.fingerprint, result: kept.result, others: kept.others },
        kept.wording,
      );
  }

  /** A sweep that was cancelled before its first point gives way to the last one. */
  private async keep(view: View, entries: readonly Entry[]): Promise<void> {
    const { sweep } = view;
    const own = entries.filter(
      (entry) => this.results.get(entry.address, 'sweep') === entry && entry.address.uri.startsWith('file:'),
    );
    if (!sweep?.results.length) {
      if (!sweep?.problem) for (const { address } of own) this.restore(address);
      return;
    }
    const wording = wordSweep(sweep);
    const kernels = own.map(
      ({ address, fingerprint, result, others }) =>
        [ownerAt(address), { fingerprint, wording, result, others }] as const,
    );
    await this.kept.keep(view, kernels).catch((error: unknown) => {
      const { cause, remedy } = problemOf(error);
      void vscode.window.showWarningMessage(withoutLinks(`${cause} ${remedy}`));
    });
  }
}
