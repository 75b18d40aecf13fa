// What the command line does for any command: parsing, reporting a failure, and the exit status.
import { Command, CommanderError } from 'commander';
import { version } from '../../package.json';
import { writeDocument } from '../core/result/document';
import { problemOf } from '../core/result/failure';
import { BAD_INPUT, lowestOf, MACHINE_LACKS, statusOfProblem } from './exitStatus';
import { lostOutput, print, printAside } from './output';

/** Takes the exit status of the command that ran. */
export type Report = (status: number) => void;

export function addCommand(program: Command, usage: string, description: string): Command {
  return program.command(usage).description(description).option('--json', 'print one JSON document');
}

export async function runProgram(addCommands: (program: Command, report: Report) => void): Promise<void> {
  const program = new Command('kernel-lens')
    .description(
      'Times CUDA and Triton kernels and PyTorch calls, checks them for memory errors, and reads GPU traces.',
    )
    .version(version)
    .showHelpAfterError('Run with --help for the options.')
    .exitOverride();
  let status = 0;
  try {
    addCommands(program, (reported) => (status = reported));
    await program.parseAsync();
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
