import type { Sample, SampleRequest } from '../protocol/worker';
import { Failure } from '../result/failure';
import type { Mode } from '../result/result';

/** Gives fewer samples than asked for when a gate gave up. */
export type TakeSamples = (request: Omit<SampleRequest, 'of'>) => Promise<Sample[]>;

const MAX_GATE_FAILURES = 3;

/** Takes rounds of samples of about a given duration, and stops gating when gates keep giving up. */
export class Rounds {
  launchesPerSample = 1;
  samplesPerFloor = 1;
  timesFlush = false;
  discardedSamples = 0;
  private failures = 0;
  private sampleMs = Infinity;

  constructor(
    private readonly takeSamples: TakeSamples,
    private readonly nowMs: () => number,
    private readonly mode: Mode,
    public gated = true,
  ) {}

  async take(durationMs: number, { startsDirty = false } = {}): Promise<Sample[]> {
    const { mode, launchesPerSample, samplesPerFloor, timesFlush } = this;
    const sampleCount = Math.min(Math.max(Math.round(durationMs / this.sampleMs), 1), 1000);
    for (;;) {
      const startMs = this.nowMs();
      const { gated } = this;
      const samples = await this.takeSamples({
        mode,
        sampleCount,
        launchesPerSample,
        samplesPerFloor,
        gated,
        timesFlush,
        startsDirty,
      });
      if (samples.length === sampleCount) this.sampleMs = (this.nowMs() - startMs) / sampleCount;
      else this.discardedSamples++;
      if (samples.length > 0 && samples.every(({ deviceUs }) => deviceUs > 0)) {
        this.failures = 0;
        return samples;
      }
      if (!gated || samples.length > 0) {
        throw new Failure(
          'crash',
          'The GPU recorded no time for the launch.',
          'Run it again, outside any profiler or debugger.',
        );
      }
      this.gated = ++this.failures < MAX_GATE_FAILURES;
    }
  }

  setBatch(launches: number): void {
    this.launchesPerSample = launches;
    this.sampleMs = Infinity;
  }
}
