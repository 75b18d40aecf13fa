import { Option, type Command } from 'commander';
import { isFolder } from '../engine';
import { addSettingOptions } from './options';
import { addCommand, type Report } from './program';
import type { RecordOptions } from './record';
import { summariseTrace } from './trace';
import { compareTraces } from './traceDifference';
import { summariseRanks } from './traceRanks';

/** Without `record`, the command only reads traces, and the code that records them is not bundled. */
export function addTraceCommand(
  program: Command,
  report: Report,
  record?: (words: readonly string[], options: RecordOptions) => Promise<number>,
): void {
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
  const trace = addCommand(
    program,
    'trace <file...>',
    "say where the GPU's time went in a trace, in several ranks' traces, or in a program",
  )
    .addOption(new Option('--step <number>', 'only this profiler step').conflicts('range'))
    .option('--range <from:to>', "only this time, in microseconds from the trace's first event")
    .option('--top <count>', 'how many rows of each list to print', '15')
    .addOption(
      new Option(
        '--benchmark <row>',
        'print a Python file that benchmarks this row of the operators',
      ).conflicts(['against', 'record', 'json']),
    )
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
    if (record && options.record) report(await record(words, options));
    else if (stray) trace.error(`error: ${stray.long ?? ''} needs --record`);
    else if (options.benchmark !== undefined && isSeveral) trace.error('error: --benchmark takes one file');
    else if (options.against !== undefined && isSeveral)
      trace.error('error: --against compares one file with one file');
    else if (options.against !== undefined) report(await compareTraces(first, options.against, options));
    else report(await (isSeveral ? summariseRanks(words, options) : summariseTrace(first, options)));
  });
}
