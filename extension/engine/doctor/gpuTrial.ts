// Tries the tools that need a GPU on a launch whose outcome is known.
import { join } from 'node:path';
import { targetOfGpu } from '../../core/gpu/architectures';
import type { Gpu } from '../../core/gpu/gpu';
import { Failure } from '../../core/result/failure';
import { MIN_LAUNCHES } from '../../core/trace/recording';
import { buildKernelLaunch, type Build } from '../backends/cuda/build';
import { CudaBuildContext } from '../backends/cuda/buildContext';
import { checkedBuild } from '../backends/cuda/prepared';
import { recordTrace } from '../backends/cuda/recorder';
import { readCudaSource } from '../backends/cuda/source';
import type { StageRequest } from '../gpu/services';
import { runCheck } from '../tools/sanitizer';
import type { Sanitizer } from '../tools/sanitizerChoice';

/** Allocations start at multiples of 256 bytes, so the overrun reaches no other even if the tool misses it. */
const OVERRUN = `// @bench write_past_end<<<1, 101>>>(zeros(100))
__global__ void write_past_end(float* out) {
  out[threadIdx.x] = 1;
}
`;
const OVERRUN_LINE = 3;

const PLAIN = `// @bench fill<<<1, 100>>>(zeros(100))
__global__ void fill(float* out) {
  out[threadIdx.x] = 1;
}
`;

export class GpuTrial {
  private readonly file: string;

  constructor(
    private readonly request: StageRequest,
    private readonly gpu: Gpu,
  ) {
    this.file = join(request.services.cache.folder, 'trial.cu');
  }

  /** Throws unless memcheck names the element and the line. That also shows that its report can be read. */
  async findOverrun(sanitizer: Sanitizer): Promise<void> {
    const { file, gpu } = this;
    const { platform } = this.request.services;
    const { verdict, findings, problem } = await runCheck({
      ...this.request,
      tool: 'memcheck',
      sanitizer,
      checked: { ...checkedBuild(platform, await this.build(OVERRUN)), identity: undefined },
      kernel: { file, line: 1 },
      ownFile: (path) => (path.endsWith('/trial.cu') ? file : undefined),
      gpu,
    });
    if (findings.some(({ line, message }) => line === OVERRUN_LINE && message.includes('`out[100]`'))) return;
    if (problem) throw Failure.of(problem);
    const outcome = verdict === 'clean' ? 'misses' : 'does not place';
    throw new Failure(
      'machine',
      `compute-sanitizer ${sanitizer.help.version} at ${sanitizer.path} ${outcome} an overrun that was planted for it.`,
      'Install one that is as new as the driver, or set the sanitizer path.',
    );
  }

  /** Throws unless that CUPTI records the launches. It is loaded in a process of its own. */
  async record(cupti: string): Promise<void> {
    const build = await this.build(PLAIN);
    await recordTrace({ ...this.request, kernel: 'fill', cupti, build, launches: MIN_LAUNCHES });
  }

  private async build(text: string): Promise<Build> {
    const source = readCudaSource(this.file, new Map([[this.file, text]]));
    const [benchmark] = source.kernels.flatMap((kernel) => source.benchmarksOf(kernel));
    if (!benchmark?.case.launch) throw new Error('The trial has no launch.');
    // The settings may name another architecture, for `inspect`.
    const settings = { ...this.request.settings, arch: targetOfGpu(this.gpu, []).arch };
    const context = await CudaBuildContext.open({ ...this.request, settings });
    return buildKernelLaunch({ ...benchmark, statement: benchmark.case.launch, context });
  }
}
