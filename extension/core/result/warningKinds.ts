// Every kind of warning, and what it changes beyond being listed. A kind's name is part of the JSON.

interface Effects {
  /** The warning puts the time in doubt, and the headline gives this reason. */
  readonly doubt?: string;
  /** The time does not count, so it has this label and no speed-up. */
  readonly flaw?: string;
  /** The machine may have caused a change from a baseline, and the comparison gives this reason. */
  readonly disturbance?: string;
}

const EFFECTS = {
  throttled: { doubt: 'the clock was low', disturbance: 'the clock was low' },
  'shared-gpu': { doubt: 'another process is on the GPU', disturbance: 'another process was on the GPU' },
  noisy: { doubt: 'the samples are noisy' },
  'two-peaked': { doubt: 'the samples have two peaks' },
  imprecise: { doubt: 'the median is imprecise' },
  unsteady: {},
  'below-resolution': {},
  ungated: { doubt: 'host delays may be included' },
  'wrote-nothing': { doubt: 'the kernel wrote nothing' },
  'partly-written': {},
  'nan-output': { doubt: 'the output has NaN' },
  'batch-changes-result': { doubt: 'later launches of a batch see changed inputs' },
  'small-grid': {},
  'above-peak': { doubt: "the rate is above the GPU's peak" },
  'work-differs': {},
  'constant-unset': { doubt: 'constant memory is all zero' },
  'macro-unused': {},
  'build-settings': {},
  'needs-later-target': { doubt: 'part of the kernel needs a later GPU' },
  'output-unchecked': { doubt: 'not all of the output was compared' },
  'reference-in-doubt': { doubt: "the reference's time is in doubt" },
  'cached-result': { doubt: 'the result comes from a cache', flaw: 'cached result' },
  'side-stream': {},
  synchronises: { doubt: 'the call waits for the GPU' },
  'kernel-not-launched': { doubt: 'the kernel was not launched' },
  'no-work-seen': { doubt: 'no work on the GPU was seen' },
  'fixed-grid': { doubt: 'the grid does not follow `meta`' },
  'metrics-overflow': {},
  'capture-outdated': { doubt: 'the arguments are those of the saved file' },
  unrepeatable: {},
  'bytes-differ': { doubt: 'the output is not the captured result' },
  'attribute-dropped': { doubt: 'a launch attribute is left out' },
  prints: { doubt: 'the kernel prints' },
  nondeterministic: { doubt: 'the output differs between identical launches' },
  'constant-input': {},
  'late-work': { doubt: 'a thread does work after the call', flaw: 'work left undone' },
  'uneven-work': { doubt: 'a few calls take far longer than the rest' },
  'other-inputs-differ': { doubt: 'the output differs on other inputs' },
  'second-call-differs': { doubt: 'a second call gives another output' },
  'paired-by-value': {},
  'neutral-input': {},
  'lower-precision': {},
  'coarse-check': {},
} satisfies Record<string, Effects>;

type WarningKind = keyof typeof EFFECTS;
export const WARNING_KINDS = Object.keys(EFFECTS) as WarningKind[];

/** The texts that these warnings have for one effect, in their order and each once. */
export function effectsOf(warnings: readonly { kind: WarningKind }[], effect: keyof Effects): string[] {
  const all: Record<WarningKind, Effects> = EFFECTS;
  return [...new Set(warnings.flatMap(({ kind }) => all[kind][effect] ?? []))];
}
