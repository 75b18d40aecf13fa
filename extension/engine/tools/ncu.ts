// Nsight Compute's command line.
import { Failure } from '../../core/result/failure';
import type { Settings } from '../../core/settings';
import type { Environment } from '../system/environment';
import { readTool } from '../system/processes';
import { findNcu } from './toolchain';

const TIMEOUT_MS = 120_000;

/** Without this, a file in the working folder could set any option. */
const NO_CONFIG = ['--config-file', 'off'] as const;
/** Older releases lack these options, and also the behaviour that they turn off. */
const LATER_OPTIONS = [
  NO_CONFIG,
  // By default ncu holds the tensor cores' boost state fixed, which timing does not.
  ['--pipeline-boost-state', 'dynamic'],
] as const;

export class Ncu {
  private options: Promise<string[]> | undefined;

  private constructor(
    readonly path: string,
    private readonly environment: Environment,
  ) {}

  static find(settings: Settings, environment: Environment): Ncu {
    const path = findNcu(settings, environment);
    // ncu formats numbers by the locale.
    if (path !== undefined) return new Ncu(path, { ...environment, LC_ALL: 'C' });
    throw settings.ncuPath
      ? new Failure(
          'machine',
          `There is no ncu at ${settings.ncuPath}.`,
          'Correct the ncu path, or clear it.',
          'no-counters',
        )
      : new Failure(
          'machine',
          "Nsight Compute's `ncu` was not found.",
          "Install the CUDA Toolkit or conda-forge's `nsight-compute`, or set the ncu path.",
          'no-counters',
        );
  }

  async version(): Promise<string> {
    const version = /^Version (\S+)/m.exec(await this.run(['--version'], undefined))?.[1];
    if (version !== undefined) return version;
    throw new Failure('machine', `${this.path} is not Nsight Compute.`, 'Set the ncu path.');
  }

  /** It leaves the clocks alone, and collects all that NVIDIA's viewer can show. */
  async profilingCommand(signal: AbortSignal | undefined): Promise<string[]> {
    return [
      ...[this.path, ...(await this.laterOptions(signal))],
      ...['--clock-control', 'none', '--cache-control', 'all', '--set', 'full'],
      ...['--target-processes', 'application-only'],
    ];
  }

  /** A page of a report, as CSV. */
  async print(report: string, page: readonly string[], signal: AbortSignal | undefined): Promise<string> {
    const given = (await this.laterOptions(signal)).includes(NO_CONFIG[0]) ? NO_CONFIG : [];
    return this.run(
      [...given, '--import', report, '--csv', '--print-units', 'base', '--page', ...page],
      signal,
    );
  }

  private laterOptions(signal: AbortSignal | undefined): Promise<string[]> {
    return (this.options ??= this.run(['--help'], signal).then((help) =>
      LATER_OPTIONS.filter(([name]) => help.includes(`${name} `)).flat(),
    ));
  }

  private run(args: readonly string[], signal: AbortSignal | undefined): Promise<string> {
    const options = { environment: this.environment, signal, timeoutMs: TIMEOUT_MS };
    return readTool(this.path, args, options, 'Reinstall Nsight Compute, or set the ncu path.');
  }
}
