import * as vscode from 'vscode';
import { conditionsOf } from '../core/compare/differences';
import { historyChartOf } from '../core/history/chart';
import type { Address, View } from '../core/protocol/panel';
import type { Mode } from '../core/result/result';
import type { CaptureCommand, Engine, RunRequest } from '../engine';
import { settingsToRun } from './configuration';
import { benchmarkAt, findBenchmark, folderOf, keyOf, ownerAt, sourceOf } from './documents';
import type { Panel } from './panel';
import {
  fingerprinterOf,
  hasEditedKernel,
  isCurrent,
  startingEntry,
  type Entry,
  type Results,
} from './results';
import { atPoint } from './sweepPoints';
import type { Watched } from './watched';

export interface RunOptions extends Pick<RunRequest, 'tools' | 'recordTrace' | 'profile' | 'baseline'> {
  readonly mode?: Mode | undefined;
  readonly set?: readonly string[];
  readonly instance?: string | undefined;
  /** A point of a sweep. Its result is only shown, since it is not that of the annotation. */
  readonly point?: View['point'];
  /** The command to capture the launch with. */
  readonly command?: CaptureCommand;
  /** Whether to leave a closed or hidden panel as it is, and a sweep in view. */
  readonly isQuiet?: boolean;
  readonly onBegun?: () => void;
}

/** Starts and cancels runs, and keeps the panel up to date with them. */
export class Runs {
  private running: AbortController | undefined;
  private pointRun: Entry | undefined;
  private beside = new AbortController();
  private readonly chosen = new Map<string, Pick<RunOptions, 'mode' | 'set' | 'instance'>>();

  constructor(
    private readonly engine: Engine,
    private readonly results: Results,
    private readonly panel: Panel,
    private readonly watched: Watched,
  ) {}

  /** Cancels the previous run, and starts this one. */
  async run(address: Address, options: RunOptions = {}): Promise<void> {
    const { mode, set: given = [], instance, point, command, isQuiet, onBegun, ...stages } = options;
    const { document, benchmark } = await findBenchmark(address);
    const settings = await settingsToRun(document.uri, benchmark.source.backend.needsInterpreter);
    // The values were given to a found launch, and lapse once the annotation has a launch or assigns them.
    const assigned = benchmark.variables();
    const set = given.filter(
      (text) => !benchmark.case.launch && !assigned.has(text.split('=', 1)[0]?.trim() ?? ''),
    );
    const chosen = point ? atPoint(benchmark, point, set) : { ...benchmark, overrides: set, instance };
    const signal = this.supersede();
    const fingerprint = fingerprinterOf(document)(benchmark.kernel);
    const entry = point ? startingEntry(address, fingerprint) : this.results.begin(address, fingerprint);
    // The last result of this kernel stays in view, marked stale, until the new one is there.
    const previous =
      this.shows(address) && this.panel.view.point === point ? this.panel.view.result : undefined;
    if (!point) this.chosen.set(keyOf(address), { mode, set, instance });
    const viewNow = (): View => ({
      ...this.viewOf(entry),
      point,
      ...(entry.result ? {} : { result: previous, stale: true }),
    });
    const update = (changes: Partial<Entry>): void => {
      this.results.update(entry, changes);
      const isLatest = point ? this.pointRun === entry : this.results.get(address) === entry;
      if (isLatest && this.shows(address) && this.panel.view.point === point) this.panel.update(viewNow());
    };
    if (point) this.pointRun = entry;
    if (!isQuiet) this.panel.show(viewNow());
    else if (!this.panel.view.sweep) this.panel.update(viewNow());
    onBegun?.();
    await this.engine.run({
      benchmark: { ...chosen, ...(command && { command }) },
      settings: { ...settings, mode: mode ?? settings.mode },
      folder: folderOf(document.uri),
      baseline: { kind: 'latest' },
      ...stages,
      // A point stays out of the history, or the next edit would be compared with other values.
      fingerprint: point ? undefined : fingerprint,
      signal,
      onCode: (code) => Object.assign(entry, { code, sources: code.sources }),
      onProgress: (stage) => update({ stage }),
      onUpdate: (result) => update({ result }),
    });
    update({ stage: undefined });
    await this.refreshHistoryChart();
  }

  /** The mode, the values and the instance that the panel gave the kernel's last run. */
  lastChoices(address: Address): Pick<RunOptions, 'mode' | 'set' | 'instance'> {
    return this.chosen.get(keyOf(address)) ?? {};
  }

  /** Cancels what is running, a sweep too, and gives the signal that will cancel its successor. */
  supersede(): AbortSignal {
    this.cancel();
    return (this.running = new AbortController()).signal;
  }

  /** Gives a signal for work that leaves the current run alone, such as preparing a question. Cancel ends both. */
  alongside(): AbortSignal {
    return this.beside.signal;
  }

  cancel(): void {
    this.running?.abort();
    this.beside.abort();
    this.beside = new AbortController();
  }

  show(address: Address): void {
    const entry = this.results.get(address);
    if (entry) this.panel.show(this.viewOf(entry));
    void this.refreshHistoryChart();
  }

  /** Shows a run of the history. */
  async showKept(address: Address, id: string): Promise<void> {
    const { run, result } = await this.engine.history.read(ownerAt(address), id);
    const latest = this.results.get(address);
    const kept = { address, result, fingerprint: run.fingerprint, stage: undefined, isRestored: true };
    this.panel.show(this.viewOf(latest?.result?.history?.id === id ? latest : kept));
    await this.refreshHistoryChart();
  }

  /** Brings the panel up to date with its kernel's history, and with whether that runs on save. */
  async refreshHistoryChart(): Promise<void> {
    const { address } = this.panel.view;
    if (!address) return;
    const listing = await this.engine.history.list(ownerAt(address));
    const { view } = this.panel;
    if (!this.shows(address)) return;
    const historyChart = historyChartOf(listing, view.result?.timing && conditionsOf(view.result));
    this.panel.update({ ...view, historyChart, runsOnSave: this.watched.has(address) });
  }

  /** Marks the panel's result stale once its code has changed, and current again after an undo. */
  refreshStaleness(): void {
    const { view } = this.panel;
    const stale = this.isStale(view);
    if (stale !== view.stale) this.panel.update({ ...view, stale });
  }

  private shows(address: Address): boolean {
    const { address: shown, sweep } = this.panel.view;
    return !sweep && shown !== undefined && keyOf(shown) === keyOf(address);
  }

  /** A view without a fingerprint, or whose file is closed, keeps its staleness. */
  private isStale({ address, fingerprint, stale, result, sweep, sweptKernels }: View): boolean | undefined {
    if (sweptKernels && !address) return hasEditedKernel(sweptKernels);
    const document = vscode.workspace.textDocuments.find(({ uri }) => uri.toString() === address?.uri);
    if (!address || !document || fingerprint === undefined) return stale;
    const kernel = benchmarkAt(sourceOf(document), address)?.kernel;
    return !kernel || !isCurrent({ fingerprint, result: result ?? sweep?.results.at(-1) }, document, kernel);
  }

  private viewOf({ address, result, stage, fingerprint, isRestored }: Omit<Entry, 'edits'>): View {
    const view = {
      address,
      result,
      fingerprint: result && fingerprint,
      historyChart: this.shows(address) ? this.panel.view.historyChart : undefined,
      mode: this.lastChoices(address).mode,
      isFromHistory: isRestored,
      hasSweep: this.results.get(address, 'sweep')?.sweep !== undefined,
      runsOnSave: this.watched.has(address),
      progress: stage && `${address.kernel}: ${stage}`,
    };
    return { ...view, stale: this.isStale(view) };
  }
}
