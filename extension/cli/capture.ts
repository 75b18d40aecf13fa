// The `capture` command: which program to run, and which of its launches to take.
import { resolve } from 'node:path';
import { costText, shapeText, type LaunchListing } from '../core/capture/launches';
import { writeDocument } from '../core/result/document';
import { Failure } from '../core/result/failure';
import { lastCommandFor, type Benchmark, type ProgramCommand } from '../engine';
import { runEach, type Options } from './commands';
import { isCount, numberOf, settingsOf } from './options';
import { print, printAside, showProgress } from './output';
import { table } from './printing';
import { readSources, selectBenchmarks } from './selection';
import { withEngine } from './terminal';

/** An annotation without a launch is kept, since it may have the capture's reference or tolerances. */
function withOwnSettings(benchmark: Benchmark): Benchmark {
  const { source, kernel } = benchmark;
  const outline = source.kernels.find(({ start }) => start === kernel.start) ?? kernel;
  const [own, another] = source.benchmarksOf(outline);
  const isKept = own?.abilities().capturesFrom === 'program' && own.abilities().wantsLaunch;
  return isKept && !another && !own.case.launch ? { ...own, origin: 'captured' } : benchmark;
}

function programFor(benchmark: Benchmark, words: readonly string[], options: Options): ProgramCommand {
  const { capturesFrom } = benchmark.abilities();
  const args = Array.isArray(options.arg) ? options.arg.map(String) : [];
  const main = typeof options.main === 'string' ? resolve(options.main) : undefined;
  const folder = process.cwd();
  if (!capturesFrom)
    throw new Failure(
      'input',
      `${benchmark.kernel.name} is no kernel, so it has no launch to capture.`,
      'Use `run`.',
    );
  if (capturesFrom !== 'program' || words.length > 0) {
    const remedy = 'Give the whole command after --.';
    if (args.length > 0) throw new Failure('input', "--arg is for a CUDA file's own main.", remedy);
    if (main !== undefined || options.lastCommand)
      throw new Failure(
        'input',
        '--main and --last-command are for a CUDA kernel, in place of a command.',
        remedy,
      );
  }
  if (!options.lastCommand) return { words, args, main, folder };
  const last = lastCommandFor({ file: benchmark.source.file, folder }, process.env);
  if (last) return { words: last.words, folder: last.folder };
  throw new Failure('input', 'No command has been given in this workspace.', 'Give one after --.');
}

function listLaunches(
  benchmark: Benchmark,
  command: ProgramCommand,
  options: Options,
): Promise<LaunchListing> {
  const durationSeconds =
    options.duration === undefined
      ? undefined
      : numberOf(
          'duration',
          options.duration,
          (value) => value > 0 && value <= 43_200,
          'above 0 and up to 43200 seconds',
        );
  const request = { command, durationSeconds, settings: settingsOf(options), folder: process.cwd() };
  return withEngine((engine, signal) =>
    engine
      .listLaunches(benchmark, {
        ...request,
        signal,
        onProgress: (stage, code) => showProgress(`${stage}…`, code),
      })
      .finally(() => showProgress('')),
  );
}

function printListing({ launches, notes }: LaunchListing): string {
  const rows = launches.map((group) => [
    String(group.number ?? '-'),
    costText(group),
    shapeText(group),
    group.instance,
  ]);
  return (
    table([['--launch', 'Time', 'Shape', 'Instance'], ...rows]) + notes.map((note) => `${note}\n`).join('')
  );
}

export async function capture(path: string, words: readonly string[], options: Options): Promise<number> {
  const isRecorded = options.list === true || options.launch === 'costliest';
  const number = isRecorded
    ? 1
    : numberOf('launch', options.launch, isCount, 'a whole number, counted from 1, or `costliest`');
  if (options.duration !== undefined && !isRecorded)
    throw new Failure('input', '--duration limits a recording.', 'Give --list or --launch costliest too.');
  const chosen = selectBenchmarks(readSources([path]).sources, { ...options, origin: 'captured' }).map(
    (benchmark) => ({
      benchmark: withOwnSettings(benchmark),
      program: programFor(benchmark, words, options),
    }),
  );
  const benchmarks: Benchmark[] = [];
  const listings: LaunchListing[] = [];
  for (const { benchmark, program } of chosen) {
    const listing = isRecorded ? await listLaunches(benchmark, program, options) : undefined;
    const costliest = listing?.launches.find((group) => group.number !== undefined);
    if (listing) listings.push(listing);
    if (listing && !options.list) printAside(printListing(listing));
    benchmarks.push({ ...benchmark, command: { ...program, launch: costliest?.number ?? number } });
  }
  if (!options.list) return runEach(benchmarks, options, false);
  const all = {
    launches: listings.flatMap(({ launches }) => launches),
    notes: [...new Set(listings.flatMap(({ notes }) => notes))],
  };
  print(options.json ? writeDocument(all) : printListing(all));
  return 0;
}
