import { mkdirSync, mkdtempSync, rmSync, writeFileSync } from 'node:fs';
import { tmpdir } from 'node:os';
import { dirname, join, resolve } from 'node:path';
import type { Result } from '../../extension/core/result/result';
import { parseSettings, type Settings } from '../../extension/core/settings';
import type { Benchmark } from '../../extension/engine/backends/backend';
import { readSource } from '../../extension/engine/registry';
import { Engine } from '../../extension/engine/engine';
import type { RunRequest } from '../../extension/engine/pipeline/run';
import type { CaptureCommand } from '../../extension/engine/store/commands';
import type { SweepRequest } from '../../extension/engine/sweep/sweep';
import type { TuningRequest } from '../../extension/engine/tuning/tuning';
import { DIST, ROOT } from '../../scripts/project';

export const fixture = (name: string) => join(ROOT, 'test/fixtures', name);

export interface BenchOptions extends Partial<Omit<RunRequest, 'settings' | 'benchmark'>> {
  kernel?: string;
  /** Which of the matching kernels and cases, in file order. */
  nth?: number;
  set?: string[];
  origin?: Benchmark['origin'];
  instance?: string;
  command?: CaptureCommand;
  settings?: Partial<Settings>;
  unsaved?: Record<string, string>;
}

/** An engine with a folder and a cache of its own, which keeps its log. */
export class Bench {
  readonly folder = mkdtempSync(join(tmpdir(), 'kernel-lens-test-'));
  readonly environment: NodeJS.ProcessEnv;
  readonly engine: Engine;
  log = '';

  constructor(
    private readonly settings: Partial<Settings> = {},
    environment: NodeJS.ProcessEnv = {},
    distFolder = DIST,
  ) {
    this.environment = { ...process.env, KERNEL_LENS_HOME: join(this.folder, 'home'), ...environment };
    this.engine = new Engine({
      distFolder,
      environment: this.environment,
      log: (text) => (this.log += text),
    });
  }

  write(name: string, content: string | Uint8Array): string {
    const path = resolve(this.folder, name);
    mkdirSync(dirname(path), { recursive: true });
    writeFileSync(path, content);
    return path;
  }

  requestFor(
    file: string,
    {
      kernel,
      nth = 0,
      set = [],
      origin,
      instance,
      command,
      settings,
      unsaved = {},
      ...request
    }: BenchOptions = {},
  ): RunRequest {
    const source = readSource(file, new Map(Object.entries(unsaved)));
    const benchmark = source.kernels
      .filter(({ name }) => kernel === undefined || name === kernel)
      .flatMap((found) => source.benchmarksOf(found, set, origin))[nth];
    if (!benchmark) throw new Error(`No such kernel in ${file}`);
    return {
      benchmark: { ...benchmark, instance, ...(command && { command }) },
      settings: parseSettings({ ...this.settings, ...settings }),
      folder: this.folder,
      ...request,
    };
  }

  run(file: string, options?: BenchOptions): Promise<Result> {
    this.log = '';
    return this.engine.run(this.requestFor(file, options));
  }

  sweep(
    file: string,
    {
      kernel,
      set,
      settings,
      ...request
    }: Pick<BenchOptions, 'kernel' | 'set' | 'settings'> & Partial<Omit<SweepRequest, 'settings'>> = {},
  ) {
    const source = readSource(file);
    const benchmarks = source.kernels
      .filter(({ name }) => kernel === undefined || name === kernel)
      .flatMap((found) => source.benchmarksOf(found, set))
      .filter((benchmark) => benchmark.case.launch ?? kernel !== undefined);
    return this.engine.sweep({
      benchmarks,
      settings: parseSettings({ ...this.settings, ...settings }),
      folder: this.folder,
      ...request,
    });
  }

  tune(
    file: string,
    {
      budget = {},
      seed,
      isFresh,
      onUpdate,
      ...options
    }: Omit<BenchOptions, 'onUpdate'> & Partial<Omit<TuningRequest, 'settings'>> = {},
  ) {
    return this.engine.tune({
      ...this.requestFor(file, options),
      budget,
      seed,
      isFresh,
      onUpdate: onUpdate ?? (() => undefined),
    });
  }

  /** Runs text as an unsaved buffer. */
  runText(text: string, options: BenchOptions = {}): Promise<Result> {
    const file = join(this.folder, 'kernel.cu');
    return this.run(file, { ...options, unsaved: { ...options.unsaved, [file]: text } });
  }

  runPython(text: string, options: BenchOptions = {}): Promise<Result> {
    const file = join(this.folder, 'kernel.py');
    return this.run(file, { ...options, unsaved: { ...options.unsaved, [file]: text } });
  }

  /** The distinct lines that the kernel printed. */
  async printed(prefix = ''): Promise<string[]> {
    // The log is another stream than the replies, and may trail them.
    await new Promise((done) => setTimeout(done, 50));
    const lines = this.log.split('\n').slice(0, -1);
    const cut = lines.findIndex((line) => line.startsWith('[The rest'));
    return [...new Set(cut < 0 ? lines : lines.slice(0, cut - 1))].filter((line) => line.startsWith(prefix));
  }

  async dispose(): Promise<void> {
    await this.engine.dispose();
    rmSync(this.folder, { recursive: true, force: true });
  }
}

export const warningKinds = (result: Result) => result.warnings.map(({ kind }) => kind);
