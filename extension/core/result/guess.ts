// A failure of an inferred launch is attributed to the inference, until the user has confirmed the launch.
import type { Result } from './result';

function mishapOf({ problem, memcheck, warnings, inference }: Result): string | undefined {
  if (memcheck.isCertain) return undefined;
  if (memcheck.verdict === 'errors' && !problem) return 'fails memcheck.';
  if (warnings.some(({ kind }) => kind === 'wrote-nothing')) return 'writes nothing.';
  if (problem?.kind === 'fault') return 'faults.';
  if (problem?.code === 'launch-timeout') return 'does not finish in time.';
  if (problem?.kind === 'launch' || (problem?.kind === 'compile' && inference?.isInstanceAssumed))
    return `cannot run. ${problem.cause}`;
  return undefined;
}

/** Takes the time and the errors away from an inferred launch that did not work. */
export function discardFailedGuess(result: Result): Result {
  const annotation = result.inference?.annotation;
  const mishap = annotation === undefined ? undefined : mishapOf(result);
  if (mishap === undefined) return result;
  return {
    ...result,
    status: 'needs-launch',
    problem: {
      kind: 'needs-launch',
      cause: `The launch that was inferred for \`${result.kernel}\` ${mishap} The guess may be wrong, so there is no time and no verdict on the kernel.`,
      remedy: 'Put the launch above the kernel, and correct it there.',
    },
    suggestion: annotation,
    timing: undefined,
    roofline: undefined,
    call: undefined,
    reference: undefined,
    baseline: undefined,
    output: { verdict: 'unchecked' },
    diagnostics: result.diagnostics.filter(({ severity }) => severity !== 'error'),
    warnings: [],
  };
}
