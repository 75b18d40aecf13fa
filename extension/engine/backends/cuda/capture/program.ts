// Decides which program a command to capture with means, and builds it if it is a `main`.
import { basename, delimiter } from 'node:path';
import { Failure } from '../../../../core/result/failure';
import { hasMain } from '../../../../core/source/entryPoint';
import { recallWorkspaceCommand, type ProgramCommand } from '../../../store/commands';
import type { Environment } from '../../../system/environment';
import { readText } from '../../../system/files';
import type { PrepareRequest } from '../../prepared';
import type { KernelCase } from '../benchmark';
import { CudaBuildContext } from '../buildContext';
import { buildExecutable } from '../compile/executables';
import { readSurroundings } from './surroundings';

export interface Program {
  /** The command as it is recorded. It has either words or a `main`. */
  readonly command: ProgramCommand;
  /** What is run, with the built program's path and all arguments. */
  readonly words: readonly string[];
  readonly environment: Environment;
}

/** With nothing given, it takes the file's own `main`, or else the workspace's last command, or an includer's `main`. */
async function chooseProgram(
  benchmark: KernelCase,
  given: ProgramCommand,
  request: PrepareRequest,
): Promise<ProgramCommand> {
  const { source, kernel } = benchmark;
  if (given.words.length > 0 || given.main !== undefined) return given;
  if (hasMain(source.text)) return { ...given, main: source.file };
  const place = { file: source.file, folder: request.folder };
  const last = recallWorkspaceCommand(place, request.services.platform.environment);
  if (last) return { ...given, words: last.words, folder: last.folder };
  const context = await CudaBuildContext.of(request);
  const { units } = await readSurroundings(benchmark, context.translationUnitsAround(source), request.signal);
  const includer = units.find((unit) => unit.hasMain);
  if (includer) return { ...given, main: includer.file.path };
  throw new Failure(
    'needs-launch',
    `${basename(source.file)} has no \`main\`, nor has any source that includes it.`,
    `Give the command that launches the kernel: \`kernel-lens capture FILE --kernel ${kernel.name} -- COMMAND\`.`,
  );
}

export async function programOf(
  benchmark: KernelCase,
  given: ProgramCommand,
  request: PrepareRequest,
): Promise<Program> {
  const { source } = benchmark;
  const context = await CudaBuildContext.of(request);
  const command = await chooseProgram(benchmark, given, request);
  const { main, args = [] } = command;
  if (main === undefined) return { command, words: [...command.words, ...args], environment: {} };
  const text = main === source.file ? source.text : readText(main, source.unsaved);
  if (!hasMain(text))
    throw new Failure('input', `${basename(main)} has no \`main\`.`, 'Choose another source.');
  request.onProgress?.(`Building ${basename(main)}`, 'compiling');
  const unit = context.translationUnitsAround(source).of({ path: main, text });
  const { path, libraryFolders } = await buildExecutable(unit, context.tools);
  const folders = [request.services.platform.environment.LD_LIBRARY_PATH, ...libraryFolders];
  return {
    command,
    words: [path, ...args],
    environment: { LD_LIBRARY_PATH: folders.filter(Boolean).join(delimiter) },
  };
}
