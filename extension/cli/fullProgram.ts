// The entry of the bundle that has every command.
import { Option, type Command } from 'commander';
import { capture } from './capture';
import { manageCaptures } from './captures';
import { doctor, list, run, type Options } from './commands';
import { compare } from './compare';
import { manageHistory } from './history';
import { addSettingOptions, collect } from './options';
import { addCommand, runProgram, type Report } from './program';
import { record } from './record';
import { sweep } from './sweep';
import { addTraceCommand } from './traceCommand';
import { tune } from './tune';

const PRINTING_RESULTS = ['inspect', 'run', 'profile', 'capture', 'history'];

function addAllCommands(program: Command, report: Report): void {
  const reporting =
    <Args extends unknown[]>(action: (...args: Args) => number | Promise<number>) =>
    async (...args: Args): Promise<void> =>
      report(await action(...args));
  const command = (usage: string, description: string): Command => addCommand(program, usage, description);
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
    selecting('tune <path>', 'search the axes for the fastest point that is right'),
    'timing',
    'compiling',
    'machine',
  )
    .option(
      '--evaluations <count>',
      'time at most this many points (default: 200, unless --seconds is given)',
    )
    .option('--seconds <seconds>', 'search for about this long (default: 60, unless --evaluations is given)')
    .option('--seed <number>', 'choose other points at random', '0')
    .option('--fresh', 'ignore earlier tunings and runs')
    .option('--apply', 'write the winner into the source')
    .action(reporting(tune));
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
  addTraceCommand(program, report, record);
  addSettingOptions(command('doctor', 'say what was found and what is missing'), 'machine')
    .option('--measure', 'also time known waits, and print the errors')
    .action(reporting(doctor));
  for (const each of program.commands.filter((each) => PRINTING_RESULTS.includes(each.name())))
    each.option('-v, --verbose', 'print all of a result: quantiles, method, peaks, machine and whole types');
}

void runProgram(addAllCommands);
