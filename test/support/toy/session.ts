// A session that plays a script, for the tests of what the engine does with its answers.
import { targetOfName } from '../../../extension/core/gpu/architectures';
import type { Gpu } from '../../../extension/core/gpu/gpu';
import { Probes } from '../../../extension/core/gpu/probes';
import type { Sample } from '../../../extension/core/protocol/worker';
import type { Judgement } from '../../../extension/core/reference/judging';
import { blameReference } from '../../../extension/engine/backends/failures';
import type { Prepared } from '../../../extension/engine/backends/prepared';
import type { Session } from '../../../extension/engine/backends/session';

/** The launch that a session is opened for. */
export interface Opening {
  readonly kernel: string;
  readonly value: number;
  /** The GPU's ordinal. */
  readonly gpu: number;
  /** False once the reference has been dropped. */
  readonly hasReference: boolean;
}

/** What one session does. */
export interface Behaviour {
  readonly timeUs: number;
  /** With a time for the reference, the output is checked against it. */
  readonly referenceUs?: number | undefined;
  readonly judgement?: Judgement;
  /** With an estimate of its bytes, the launch has a roofline. */
  readonly estimatedBytes?: number;
  /** The errors that its steps throw. */
  readonly errors?: Partial<
    Record<'load' | 'reference' | 'kernel samples' | 'reference samples' | 'verify', Error>
  >;
  /** It is told of each step but the samples. The step waits for it. */
  readonly onStep?: (step: 'load' | 'verify' | 'learn' | 'abandon' | 'release') => unknown;
}

export type Script = (opening: Opening) => Behaviour;

export function toyGpu(ordinal: number): Gpu {
  const { limits, hardware } = targetOfName('H100 SXM', []);
  const rest = { uuid: `GPU-${ordinal}`, gpuCount: 2, driverCudaVersion: 13_000, memoryBytes: 2 ** 36 };
  return { ...limits!, ...hardware!, ...rest };
}

export function openToySession(prepared: Prepared, gpu: number, behaviour: Behaviour): Session {
  const { timeUs, referenceUs, judgement, estimatedBytes: bytes, errors = {}, onStep } = behaviour;
  const hasReference = referenceUs !== undefined;
  const failIfScripted = (step: keyof typeof errors): void => {
    if (errors[step]) throw errors[step];
  };
  const sampleOf = (us: number): Sample => ({ deviceUs: us + 2, floorUs: 2, hostUs: 1, smClockMhz: 1980 });
  return {
    device: {
      gpu: toyGpu(gpu),
      node: undefined,
      startProbes: () => new Probes(),
      readHealth: async () => ({}),
      copyGbps: async () => undefined,
    },
    async load() {
      await onStep?.('load');
      failIfScripted('load');
      if (errors.reference) blameReference(errors.reference);
      return {
        restored: [],
        reference: hasReference ? { name: 'plain', isComparable: true } : undefined,
        canVerify: hasReference,
        async take({ of, sampleCount }) {
          failIfScripted(`${of} samples`);
          return Array<Sample>(sampleCount).fill(sampleOf(of === 'kernel' ? timeUs : (referenceUs ?? 0)));
        },
        describe(timed) {
          const traffic = { bytes, writtenBytes: 0 };
          return {
            report: { rooflineFacts: { ...timed, traffic, work: {}, peak: undefined, arithmetic: ['fp32'] } },
            outputWarnings: ({ warnings }) => [...warnings],
          };
        },
        async verify() {
          await onStep?.('verify');
          failIfScripted('verify');
          return judgement ?? { output: { verdict: hasReference ? 'match' : 'unchecked' }, warnings: [] };
        },
      };
    },
    async learned() {
      await onStep?.('learn');
      return prepared;
    },
    learnedSoFar: () => prepared,
    abandon: async () => void (await onStep?.('abandon')),
    release: async () => void (await onStep?.('release')),
  };
}
