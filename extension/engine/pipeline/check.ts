// Which of the sanitizer's tools run on a launch, and whose fault their findings are.
import { Failure, problemOf } from '../../core/result/failure';
import type { Check, Inference, Tool } from '../../core/result/result';
import { runCheck, type CheckRequest } from '../tools/sanitizer';
import { chooseSanitizer } from '../tools/sanitizerChoice';
import type { Services } from '../backends/cuda/buildContext';

/** How long racecheck's launch may take when nobody has asked for it. */
const UNASKED_SECONDS = 3;

const TOO_SLOW = new Failure(
  'timeout',
  `The launch takes over ${UNASKED_SECONDS} s under it.`,
  'Ask for racecheck to give it more time, or use a smaller problem.',
);

export interface ToolRequest extends Omit<CheckRequest, 'sanitizer'> {
  readonly folder: string;
  readonly isUnasked: boolean;
  readonly inference: Inference | undefined;
}

/** The tool to run next although nobody has asked for it, if there is one. */
export function unaskedAfter(
  check: Check,
  { checked }: ToolRequest,
  asked: readonly Tool[],
): Tool | undefined {
  const hasRun = check.tool === 'memcheck' && ['clean', 'inconclusive'].includes(check.verdict);
  const isWorthwhile = hasRun && check.problem?.kind !== 'timeout' && checked.forRaces !== undefined;
  return isWorthwhile && !asked.includes('racecheck') ? 'racecheck' : undefined;
}

async function verdictOf({ platform, cache }: Services, request: ToolRequest): Promise<Check> {
  const { settings, folder, gpu, signal, inference, isUnasked } = request;
  const sanitizer = await chooseSanitizer({ ...settings, folder }, platform.environment, gpu, signal);
  const checked = (isUnasked && request.checked.forRaces?.()) || request.checked;
  const own = {
    ...request,
    sanitizer,
    settings: isUnasked ? { ...settings, sanitizerTimeoutSeconds: UNASKED_SECONDS } : settings,
  };
  const check = { ...(await runCheck(platform, cache, { ...own, checked })), blocks: checked.blocks };
  if (isUnasked && check.verdict === 'inconclusive')
    return {
      ...check,
      verdict: 'skipped',
      problem: check.problem?.kind === 'timeout' ? TOO_SLOW.problem : check.problem,
    };

  if (check.verdict !== 'errors' || !inference?.isFixed || !checked.onZeros) return check;
  // Only the buffers' values were made up, and a finding that stays when they are others does not follow from them.
  const { findings } = await runCheck(platform, cache, { ...own, checked: checked.onZeros() });
  const isCertain = check.findings.some(({ file, line }) =>
    findings.some((other) => other.file === file && other.line === line),
  );
  return { ...check, ...(isCertain && { isCertain }) };
}

/** It never throws. */
export async function checkWith(services: Services, request: ToolRequest): Promise<Check> {
  const { tool, isUnasked } = request;
  const check = await verdictOf(services, request).catch((error: unknown): Check => {
    const problem = problemOf(error);
    const cause =
      problem.kind === 'cancelled' ? 'It was cancelled, or gave way to a newer benchmark.' : problem.cause;
    const verdict = problem.kind === 'crash' && !isUnasked ? 'inconclusive' : 'skipped';
    return { tool, verdict, findings: [], problem: { ...problem, cause } };
  });
  return { ...check, ...(isUnasked && { isUnasked }) };
}
