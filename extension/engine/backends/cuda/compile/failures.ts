import { firstProblemIn } from '../../../../core/compile/log';
import { diskIsFull, Failure, saysDiskIsFull } from '../../../../core/result/failure';
import { listWords } from '../../../../core/result/format';
import type { Diagnostic } from '../../../../core/result/result';
import type { Sliced } from './sliced';

const UNKNOWN_NAME = /is undefined|namespace name|not a template|explicit type is missing|not a type name/;

/** Matches the toolkit's headers that PyTorch's wheels leave out. */
const TOOLKIT_HEADER =
  /(?:cannot|could not) open source file "((?:(crt)|cub|thrust)\/[^"]*|(?:nv|cuda)\/[^".]*)"/;

function wheelWith(folder: string | undefined, version: string): string {
  if (version.startsWith('12.')) return folder === 'crt' ? 'nvidia-cuda-nvcc-cu12' : 'nvidia-cuda-cccl-cu12';
  return folder === 'crt' ? 'nvidia-cuda-crt' : 'nvidia-cuda-cccl';
}

/** A declaration with an unknown type is misread, so its line may have other errors before that one. */
function leadingError(errors: readonly Diagnostic[]): Diagnostic | undefined {
  const [first] = errors;
  const onItsLine = errors.filter(({ file, line }) => file === first?.file && line === first.line);
  return onItsLine.find(({ message }) => UNKNOWN_NAME.test(message)) ?? first;
}

export function explainFailure({ compiler, log, missing }: Sliced, errors: readonly Diagnostic[]): Failure {
  const first = leadingError(errors)?.message ?? firstProblemIn(log);
  if (saysDiskIsFull(log)) return diskIsFull(`${compiler.name} could not write its files`);
  if (
    errors.length === 0 &&
    /No such file or directory|Failed to preprocess host compiler|unsupported GNU version/.test(log)
  ) {
    return new Failure(
      'machine',
      `nvcc has no host compiler that it can use (${first}).`,
      'Install a g++ that this CUDA supports, or name one with the flag -ccbin.',
    );
  }
  if (errors.length === 0 && /invalid value for --gpu-architecture|Unsupported gpu architecture/.test(log)) {
    return new Failure(
      'input',
      `${compiler.name} ${compiler.version} does not know the architecture ${compiler.arch}.`,
      'Install a newer CUDA, or correct the architecture.',
    );
  }
  if (errors.length === 0 && /^(?:nvcc fatal|nvrtc: error)/m.test(log)) {
    return new Failure(
      'input',
      `${compiler.name} refuses its flags: ${first.replace(/\.$/, '')}.`,
      'Check the flags and the architecture.',
    );
  }
  if (errors.some(({ message }) => message.includes('requires separate compilation mode'))) {
    return new Failure(
      'input',
      'The kernel launches other kernels, and dynamic parallelism is not supported.',
      'Benchmark the kernels that it launches.',
    );
  }
  if (log.includes("Unresolved extern function '__cudaCDP")) {
    return new Failure(
      'input',
      "The kernel calls CUDA's runtime from the GPU, and dynamic parallelism is not supported.",
      'Leave that call out, or make it from the host.',
    );
  }
  const [, header = '', part] = TOOLKIT_HEADER.exec(first) ?? [];
  if (compiler.name === 'NVRTC' && header) {
    return new Failure(
      'machine',
      `NVRTC ${compiler.version} was installed without the header ${header}.`,
      `Install the CUDA Toolkit, or pip's \`${wheelWith(part, compiler.version)}\` beside it.`,
    );
  }
  const more = errors.length > 1 ? ` (and ${errors.length - 1} more)` : '';
  const isLost = missing.length > 0 && UNKNOWN_NAME.test(first);
  const needsStandardLibrary = /namespace "std"|open source file "[a-z_]+"/.test(first);
  const remedy =
    compiler.name === 'NVRTC' && needsStandardLibrary
      ? 'NVRTC has no standard library. Install nvcc.'
      : /cannot open source file|No such file/.test(first)
        ? "Add the header's folder to the include paths."
        : isLost
          ? `If it comes from ${listWords(missing.slice(0, 3))}, which could not be found, add that folder to the include paths.`
          : errors.length > 0
            ? 'Fix it and run again.'
            : 'The log has the full output.';
  return new Failure(
    'compile',
    `${compiler.name} cannot compile the kernel: ${first.replace(/\.$/, '')}${more}.`,
    remedy,
  );
}
