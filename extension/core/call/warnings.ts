import type { CallOutcome, Observation } from '../protocol/runner';
import type { PythonKernel } from '../python/kernels';
import type { Judgement } from '../reference/judging';
import { listWords, plural } from '../result/format';
import type { Warning } from '../result/result';
import { quoted, warnings } from '../result/warnings';
import type { ProfiledKernel, Scope } from './call';
import { isKernelNamed } from './profile';

const SIDE_STREAM: Warning = {
  kind: 'side-stream',
  message: 'The call returns while work is still running on another stream. The time includes that work.',
  remedy: 'Join the stream, with `torch.cuda.current_stream().wait_stream(side)`.',
};

const UNRETURNED: Warning = {
  kind: 'side-stream',
  message:
    "The time waits for every stream, so it includes JAX's callback to the host, which is slow and varies.",
  remedy:
    'Return what JAX computes, and benchmark the work of other libraries apart. Update JAX if it has no `buffer_callback`.',
};

/** For a call that returns while its work is running on another stream. */
export const sideStreamWarning = ({ libraries }: Observation): Warning =>
  libraries.includes('jax') ? UNRETURNED : SIDE_STREAM;

export const NO_WORK_SEEN: Warning = {
  kind: 'no-work-seen',
  message: 'The call was not seen to use the GPU, and its time does not show that it does.',
  remedy: 'Give it tensors with `device="cuda"`.',
};

export const CACHED_RESULT: Warning = {
  kind: 'cached-result',
  message:
    'Repeated, the call takes its result, or a part of it, from an earlier one. This is the time of that shortcut.',
  remedy: 'Benchmark the function behind the cache.',
};

type Target = Pick<PythonKernel, 'name' | 'language' | 'reachedBy'>;

/**
 * Warns if the call does not launch the kernel below the annotation. The runner sees the launches of Triton and
 * of extensions. For any other kernel, only the `profiled` kernels tell.
 */
export function absenceWarnings(
  { name, language, reachedBy }: Target,
  { launchesTarget, replays, extensions }: Observation,
  others: readonly Warning[],
  profiled?: readonly ProfiledKernel[],
): Warning[] {
  const isWatched = language === 'triton' || (language === 'cuda' && extensions.length > 0);
  const isAbsent =
    (isWatched && !launchesTarget && replays === 0) ||
    (reachedBy && profiled?.every(({ fullName }) => !isKernelNamed(fullName, name)));
  return warnings([
    isAbsent && !others.some(({ kind }) => kind === CACHED_RESULT.kind),
    'kernel-not-launched',
    `The call was not seen to launch \`${name}\`, so the time may be of other work.`,
    'Check which path its arguments take.',
  ]);
}

export function callWarnings(outcome: CallOutcome, judgement: Judgement): Warning[] {
  const { output } = judgement;
  const { waits, fixedGrid } = outcome.observation;
  const [wait] = waits;
  const place = wait?.file === undefined ? '' : `, at ${wait.file.split('/').at(-1) ?? ''}:${wait.line ?? 0}`;
  const counted = (key: 'newNanCount' | 'poisonCount'): string =>
    listWords(
      outcome.outputs
        .filter((each) => each[key] > 0)
        .map((each) => `${plural(each[key], 'value')} of \`${each.name}\``),
    );
  const aside = sideStreamWarning(outcome.observation);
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
