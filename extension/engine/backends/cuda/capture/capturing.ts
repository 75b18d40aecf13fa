// Runs a program until it launches a CUDA kernel, and keeps that launch.
import { join } from 'node:path';
import { CAPTURE_VERSION, savedLaunchSchema, type Capture } from '../../../../core/capture/capture';
import { requireSavedArguments } from '../../../../core/capture/replay';
import { declaredParameters } from '../../../../core/capture/signature';
import { Failure } from '../../../../core/result/failure';
import { listWords } from '../../../../core/result/format';
import { Captures } from '../../../store/captures';
import { rememberWorkspaceCommand, type CaptureCommand } from '../../../store/commands';
import { textIfPresent } from '../../../system/files';
import { announce, logOutput } from '../../../system/platform';
import type { ToolOutcome } from '../../../system/processes';
import { runInjected } from '../../../tools/injection';
import type { PrepareRequest } from '../../prepared';
import type { CudaBenchmark } from '../benchmark';
import { CudaBuildContext } from '../buildContext';
import { recordDefinitions } from './layouts';
import { programOf } from './program';

const MAX_LISTED = 12;
const MAX_QUOTED_CHARACTERS = 300;

function neverLaunched(
  folder: string,
  kernel: string,
  number: number,
  { ending, output }: ToolOutcome,
): Failure {
  const rows = textIfPresent(join(folder, 'launched.txt')).split('\n');
  if (rows.includes(`${kernel}\tgraph`) && !rows.includes(`${kernel}\tstream`))
    return new Failure(
      'needs-launch',
      `The program launches \`${kernel}\` only inside a CUDA graph, where it cannot be captured.`,
      'Have it launch the kernel once outside the graph.',
    );
  const names = [...new Set(rows.map((row) => row.split('\t')[0] ?? ''))].filter(Boolean);
  const listed = [
    ...names.slice(0, MAX_LISTED).map((name) => `\`${name}\``),
    ...(names.length > MAX_LISTED ? ['more'] : []),
  ];
  const lastLine = output.trim().split('\n').at(-1)?.slice(-MAX_QUOTED_CHARACTERS);
  return new Failure(
    'needs-launch',
    [
      `The program ${ending} before ${number > 1 ? `launch ${number} of` : 'it launched'} \`${kernel}\`.`,
      `It launched ${listed.length > 0 ? listWords(listed) : 'no kernel'}.`,
      ...(lastLine ? [`Its last line was "${lastLine}".`] : []),
    ].join(' '),
    'Give it other arguments, or another command. The log has its output.',
    'see-log',
  );
}

export async function captureFromProgram(
  benchmark: CudaBenchmark,
  given: CaptureCommand,
  request: PrepareRequest,
): Promise<Capture | undefined> {
  const { source, kernel } = benchmark;
  const { services, settings, onProgress } = request;
  const { platform } = services;
  const context = await CudaBuildContext.of(request);
  const { gpu } = context;
  if (gpu instanceof Failure) throw gpu;
  const unit = context.unitOf(source, kernel);
  const { command, words, environment } = await programOf(benchmark, given, request);
  const { PYTORCH_NO_CUDA_MEMORY_CACHING = '1' } = platform.environment;
  const limitBytes = settings.captureLimitGib * 2 ** 30;
  onProgress?.('Running the program until the launch', 'finding-launch');
  return new Captures(platform.environment).add(
    limitBytes,
    async (folder) => {
      const outcome = await runInjected(request, {
        words,
        workingFolder: command.folder,
        folder,
        driverCudaVersion: gpu?.driverCudaVersion ?? Infinity,
        variables: { KERNEL: kernel.qualifiedName, LAUNCH: given.launch, MAX_BYTES: limitBytes },
        environment: {
          // Without PyTorch's caching, each tensor has an allocation of its own, and so known bounds.
          PYTORCH_NO_CUDA_MEMORY_CACHING,
          ...environment,
        },
      });
      logOutput(platform, outcome.output);
      if (outcome.answer === undefined)
        throw neverLaunched(folder, kernel.qualifiedName, given.launch, outcome);
      const launch = savedLaunchSchema.parse(outcome.answer);
      requireSavedArguments(
        launch,
        kernel.parameters.map(({ name }) => name),
      );
      if (given.words.length > 0)
        rememberWorkspaceCommand({ file: source.file, folder: request.folder }, given, platform.environment);
      return {
        version: CAPTURE_VERSION,
        file: source.file,
        kernel: kernel.qualifiedName,
        createdAt: new Date().toISOString(),
        command: [...command.words],
        main: command.main === source.file ? undefined : command.main,
        args: [...(given.args ?? [])],
        workingFolder: command.folder,
        number: given.launch,
        declared: declaredParameters(kernel),
        definitions: await recordDefinitions(unit, launch),
        launch,
      };
    },
    ({ capture, folder }) =>
      announce(
        platform,
        `To stay within the limit, the capture of ${capture?.kernel ?? folder} was deleted.`,
      ),
  );
}
