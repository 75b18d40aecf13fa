import type { CallOutcome, Observation } from '../protocol/runner';
import type { Judgement } from '../reference/judging';
import { listWords, plural } from '../result/format';
import type { Warning } from '../result/result';
import { quoted, warnings } from '../result/warnings';
import type { Scope } from './call';

const SIDE_STREAM: Warning = {
  kind: 'side-stream',
  message: 'The call returns while work is still running on another stream. The time includes that work.',
  remedy: 'Join the stream, with `torch.cuda.current_stream().wait_stream(side)`.',
};

const UNRETURNED: Warning = {
  kind: 'side-stream',
  message:
    "The time waits for every stream, so it includes JAX's callback to the host, which is slow and varies.",
  remedy: 'Return every array that JAX computes, and use no other side stream.',
};

/** For a call that returns while its work is running on another stream. */
export const sideStreamWarning = ({ libraries }: Observation): Warning =>
  libraries.includes('jax') ? UNRETURNED : SIDE_STREAM;

/** Below this time, the 5 µs that a JAX call can read too high are over 5% of it. */
const SHORT_JAX_CALL_US = 100;

export const detourWarnings = ({ observation, streams }: CallOutcome, medianUs: number): Warning[] =>
  warnings([
    streams === 'joined' && observation.libraries.includes('jax') && medianUs < SHORT_JAX_CALL_US,
    'stream-detour',
    "The time includes passing from the timer's stream to JAX's and back, which can add about 5 µs.",
    'Use larger inputs, or read the table of kernels.',
  ]);

export const NO_WORK_SEEN: Warning = {
  kind: 'no-work-seen',
  message: 'The call was not seen to use the GPU, and its time does not show that it does.',
  remedy: 'Give it tensors with `device="cuda"`.',
};

export const notLaunched = (kernel: string): Warning => ({
  kind: 'kernel-not-launched',
  message: `The call was not seen to launch \`${kernel}\`, so the time may be of other work.`,
  remedy: 'Check which path its arguments take.',
});

export const CACHED_RESULT: Warning = {
  kind: 'cached-result',
  message:
    'Repeated, the call takes its result, or a part of it, from an earlier one. This is the time of that shortcut.',
  remedy: 'Benchmark the function behind the cache.',
};

/**
 * `kernel` is the Triton kernel below the annotation, or undefined if the annotation is above something else.
 */
export function callWarnings(
  outcome: CallOutcome,
  judgement: Judgement,
  kernel: string | undefined,
): Warning[] {
  const { output } = judgement;
  const isCached = judgement.warnings.some(({ kind }) => kind === CACHED_RESULT.kind);
  const { waits, fixedGrid, launchesTarget, replays } = outcome.observation;
  const [wait] = waits;
  const place = wait?.file === undefined ? '' : `, at ${wait.file.split('/').at(-1) ?? ''}:${wait.line ?? 0}`;
  const counted = (key: 'newNanCount' | 'poisonCount'): string =>
    listWords(
      outcome.outputs
        .filter((each) => each[key] > 0)
        .map((each) => `${plural(each[key], 'value')} of \`${each.name}\``),
    );
  const [aside, absent] = [sideStreamWarning(outcome.observation), notLaunched(kernel ?? '')];
  return warnings(
    [
      outcome.isLate,
      'late-work',
      'A thread changes its tensors after the call has returned. The time leaves that work out.',
      'Wait for the thread before returning.',
    ],
    [outcome.streams === 'left', aside.kind, aside.message, aside.remedy],
    [
      wait,
      'synchronises',
      `The call waits for the GPU${place}, so its time includes the host's part.`,
      'Keep values on the GPU, or move the wait into the set-up.',
    ],
    [
      kernel !== undefined && !launchesTarget && replays === 0 && !isCached,
      absent.kind,
      absent.message,
      absent.remedy,
    ],
    [
      fixedGrid.length > 0 && output.verdict !== 'match' && output.verdict !== 'pending',
      'fixed-grid',
      `\`meta\` changes ${quoted(fixedGrid)}, but the grid is fixed, so the launch may do more or less work.`,
      'Make the grid a function of `meta`, or give a `reference`.',
    ],
    [
      outcome.wroteNothing,
      'wrote-nothing',
      'The call changed none of its tensors.',
      'Check the sizes and masks.',
    ],
    [
      counted('newNanCount'),
      'nan-output',
      `The call wrote NaN to ${counted('newNanCount')}.`,
      'Check the range of the inputs, and use `zeros` for a tensor that it adds to.',
    ],
    [
      counted('poisonCount'),
      'partly-written',
      `The call left ${counted('poisonCount')} unwritten.`,
      'Check that the grid covers the output.',
    ],
    [
      outcome.repeatChanges,
      'batch-changes-result',
      'A second call changes the inputs again, and a batch restores them only once.',
      'Use the cold or hot mode if the time depends on the data.',
    ],
  );
}

export function metricWarnings(scopes: readonly Scope[]): Warning[] {
  const lost = scopes.flatMap(({ metrics }) => metrics.filter((metric) => metric.lost === 'overflow'));
  return warnings([
    lost.length,
    'metrics-overflow',
    `The metrics of one call need over 1 MiB, so ${quoted([...new Set(lost.map(({ name }) => name))])} could not be kept.`,
    'Attach sums, or shorter vectors.',
  ]);
}
