#!/usr/bin/env node
import { Command, CommanderError, Option } from 'commander';
import { version } from '../../package.json';
import { writeDocument } from '../core/result/document';
import { problemOf } from '../core/result/failure';
import { isFolder } from '../engine';
import { capture } from './capture';
import { manageCaptures } from './captures';
import { doctor, list, run, type Options } from './commands';
import { compare } from './compare';
import { BAD_INPUT, lowestOf, MACHINE_LACKS, statusOfProblem } from './exitStatus';
import { manageHistory } from './history';
import { addSettingOptions, collect } from './options';
import { lostOutput, print, printAside } from './output';
import { record, type RecordOptions } from './record';
import { sweep } from './sweep';
import { summariseTrace } from './trace';
import { compareTraces } from './traceDifference';
import { summariseRanks } from './traceRanks';

const PRINTING_RESULTS = ['inspect', 'run', 'profile', 'capture', 'history'];

function createProgram(report: (status: number) => void): Command {
  const program = new Command('kernel-lens')
    .description(
      'Times CUDA and Triton kernels and PyTorch calls, checks them for memory errors, and reads GPU traces.',
    )
    .version(version)
    .showHelpAfterError('Run with --help for the options.')
    .exitOverride();
  const reporting =
    <Args extends unknown[]>(action: (...args: Args) => number | Promise<number>) =>
    async (...args: Args): Promise<void> =>
      report(await action(...args));
  const command = (usage: string, description: string): Command =>
    program.command(usage).description(description).option('--json', 'print one JSON document');
  const selecting = (usage: string, description: string): Command =>
    command(usage, description)
      .option('--kernel <name>', 'only this kernel (repeatable)', collect)
      .option('--case <name>', 'only this case')
      .option('--set <name=value>', "replace one of the launch's variables (repeatable)", collect)
      .option('--instance <choice>', "a template's instance: its number in inspect's list, or '<half, 4>'")
      .addOption(
        new Option('--origin <origin>', 'where the launch comes from').choices([
          'annotation',
          'captured',
          'inferred',
        ]),
      );

  command('list <paths...>', 'list the kernels in files and folders').action(reporting(list));
  addSettingOptions(
    selecting('inspect <paths...>', 'compile, and report resources and occupancy; needs no GPU'),
    'compiling',
    'machine',
  ).action(reporting((paths: string[], options: Options) => run(paths, options, true)));
  addSettingOptions(
    selecting('run <paths...>', 'time each kernel and case, then run memcheck'),
    'timing',
    'compiling',
    'keeping',
    'machine',
  )
    .option(
      '--against <baseline>',
      'compare with previous, pinned, run:ID, git:REVISION or kernel:[FILE:]NAME',
    )
    .option('--fail-on-slower <percent>', 'with --against: exit 1 if a kernel is slower by more than this')
    .option('--pin', "make each result its kernel's pinned run")
    .option('--no-history', 'do not keep the results')
    .option('--trace', 'also record the launches as a Chrome trace')
    .option('--filter <text>', "list only those of a call's kernels whose name has this")
    .option('--racecheck', 'also look for races in shared memory')
    .option('--initcheck', 'also look for reads of unwritten memory')
    .option('--synccheck', 'also look for misused barriers')
    .action(reporting((paths: string[], options: Options) => run(paths, options, false)));
  addSettingOptions(
    selecting('profile <paths...>', 'the same, and say why each is slow, with Nsight Compute if it can run'),
    'timing',
    'compiling',
    'machine',
  )
    .option('--output <folder>', 'also copy the reports there')
    .option('--no-history', 'do not keep the results')
    .action(
      reporting((paths: string[], options: Options) => run(paths, { ...options, profile: true }, false)),
    );
  addSettingOptions(
    selecting('sweep <paths...>', 'time every point of the axes, which --set n=V1,V2 also makes'),
    'timing',
    'spreading',
    'compiling',
    'machine',
  )
    .option('--csv <file>', 'also write the points as CSV')
    .option('--markdown <file>', 'also write them as Markdown')
    .option('--html <file>', 'also write a self-contained report')
    .action(reporting(sweep));
  addSettingOptions(
    command(
      'capture <file> [command...]',
      'run the file, or a command after --, until the kernel is launched, and keep and time that launch',
    )
      .requiredOption('--kernel <name>', 'the kernel', collect)
      .option('--launch <number>', 'which of its launches, from 1, or "costliest"', '1')
      .addOption(
        new Option('--list', 'only list its launches, by instance, shape and time').conflicts('launch'),
      )
      .option('--duration <seconds>', 'with --list or "costliest": record this long at most (default: 120)')
      .option('--main <file>', 'build and run the main of this source')
      .addOption(new Option('--last-command', "run the workspace's last command").conflicts(['main', 'arg']))
      .option('--no-history', 'do not keep the result')
      .option('--arg <word>', 'pass this to the main (repeatable)', collect),
    'timing',
    'compiling',
    'capturing',
    'machine',
  ).action(reporting(capture));
  command('compare <old> <new>', 'say which kernels became faster or slower between two JSON results')
    .option('--fail-on-slower <percent>', 'exit 1 if a kernel is slower by more than this')
    .addOption(new Option('--markdown', 'print a table for a pull request').conflicts('json'))
    .action(reporting(compare));
  command('history <paths...>', "list the kernels' runs, or show or pin one")
    .option('--kernel <name>', 'only this kernel (repeatable)', collect)
    .option('--case <name>', 'only this case')
    .option('--last <count>', 'how many runs of each to list', '20')
    .addOption(new Option('--show <id>', "print that run's result").conflicts(['pin', 'unpin']))
    .addOption(new Option('--pin <id>', "make that run its kernel's pinned run").conflicts('unpin'))
    .option('--unpin', 'leave the kernels without a pinned run')
    .action(reporting(manageHistory));
  command('captures [paths...]', "list the CUDA kernels' captures, or delete them")
    .option('--kernel <name>', 'only this kernel (repeatable)', collect)
    .option('--delete', 'delete them')
    .option('--all', 'with --delete: every one')
    .action(reporting(manageCaptures));
  const recording = (flags: string, description: string): Option =>
    new Option(flags, `with --record: ${description}`);
  const RECORDING = [
    recording('--delay <seconds>', 'start this long after it first uses CUDA'),
    recording('--duration <seconds>', 'record this long, and end the program'),
    recording('--scope <name>', 'record one NVTX range or record_function, and end the program'),
    recording('--skip <count>', 'pass over this many of those first'),
    recording('--unprofiled', 'also run it without a profiler, for its utilization'),
    recording('--native', "do without PyTorch's profiler"),
    recording('--output <folder>', 'where the traces go (default: here)'),
  ];
  const trace = command(
    'trace <file...>',
    "say where the GPU's time went in a trace, in several ranks' traces, or in a program",
  )
    .addOption(new Option('--step <number>', 'only this profiler step').conflicts('range'))
    .option('--range <from:to>', "only this time, in microseconds from the trace's first event")
    .option('--top <count>', 'how many rows of each list to print', '15')
    .addOption(
      new Option('--against <file>', 'say what changed since this older trace').conflicts([
        'range',
        'record',
      ]),
    )
    .option('--record', 'record the command after --, one trace for each process');
  for (const option of RECORDING) trace.addOption(option);
  addSettingOptions(trace, 'machine').action(async (words: string[], options: RecordOptions) => {
    const stray = RECORDING.find((option) => options[option.attributeName()] !== undefined);
    const [first = ''] = words;
    const isSeveral = words.length > 1 || isFolder(first);
    if (options.record) report(await record(words, options));
    else if (stray) trace.error(`error: ${stray.long ?? ''} needs --record`);
    else if (options.against !== undefined && isSeveral)
      trace.error('error: --against compares one file with one file');
    else if (options.against !== undefined) report(await compareTraces(first, options.against, options));
    else report(await (isSeveral ? summariseRanks(words, options) : summariseTrace(first, options)));
  });
  addSettingOptions(command('doctor', 'say what was found and what is missing'), 'machine')
    .option('--measure', 'also time known waits, and print the errors')
    .action(reporting(doctor));
  for (const each of program.commands.filter((each) => PRINTING_RESULTS.includes(each.name())))
    each.option('-v, --verbose', 'print all of a result: quantiles, method, peaks, machine and whole types');
  return program;
}

async function main(): Promise<void> {
  let status = 0;
  try {
    await createProgram((reported) => (status = reported)).parseAsync();
  } catch (error) {
    const isUsage = error instanceof CommanderError;
    if (isUsage && error.exitCode === 0) return;
    const problem = isUsage
      ? { kind: 'input' as const, cause: error.message, remedy: 'Run with --help for the options.' }
      : problemOf(error);
    if (!isUsage) printAside(`error: ${problem.cause} ${problem.remedy}\n`);
    if (process.argv.includes('--json')) print(writeDocument({ problem }));
    status = isUsage ? BAD_INPUT : statusOfProblem(problem);
  }
  const loss = await lostOutput();
  if (loss !== undefined)
    printAside(`error: Cannot write the output: ${loss}. What was written is incomplete.\n`);
  process.exitCode = lowestOf([status, loss === undefined ? 0 : MACHINE_LACKS]);
}

void main();
