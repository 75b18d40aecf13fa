import type { Problem } from '../result/failure';
import { plural } from '../result/format';
import type { Check, Tool } from '../result/result';
import { groupFindings, streamFindings, type FindingContext } from './findings';
import { streamRacesIn, addressContextsIn } from './log';
import { readRecords, type SanitizerRecord } from './records';

export interface ToolRun {
  readonly tool: Tool;
  /** The tool's text output, which alone has the summary. */
  readonly log: string;
  readonly xml: string;
  /** What the kernel and the driver printed. */
  readonly output: string;
  /** Why the launch did not finish under the tool. Undefined if it finished. */
  readonly problem: Problem | undefined;
}

/** Under WSL the tool's own advice is to run a batch file, which a toolkit for Linux does not have. */
const NO_DEBUGGER_INTERFACE: Problem = {
  kind: 'machine',
  cause:
    "compute-sanitizer cannot reach the GPU from WSL, because Windows has the GPU's debugger interface switched off.",
  remedy:
    'In Windows, as an administrator, run `reg add "HKLM\\SOFTWARE\\NVIDIA Corporation\\GPUDebugger" /v EnableInterface /t REG_DWORD /d 1`.',
};

/** The tool gives no place for a failed assertion, so the place is read from what the driver prints. */
function placeAssertion(record: SanitizerRecord, output: string): SanitizerRecord {
  const [, file, line, text] = /^(.+):(\d+): .*: block: .* (Assertion `.*` failed)/m.exec(output) ?? [];
  if (text === undefined || record.frames[0]?.func !== '__assertfail') return record;
  return { ...record, text, frames: [{ func: '', file, line: Number(line) }] };
}

/** The tool exits 0 whatever it finds, so `clean` requires its summary and a launch that finished. */
export function judge({ tool, log, xml, output, problem }: ToolRun, context: FindingContext): Check {
  const { records, complete } = readRecords(xml);
  const addressContexts = addressContextsIn(log);
  const placed = records.map((record) => ({
    ...placeAssertion(record, output),
    addressContext: record.address === undefined ? undefined : addressContexts.get(record.address),
  }));
  const findings = [...groupFindings(placed, context), ...streamFindings(streamRacesIn(log), context)];
  if (findings.length > 0) return { tool, verdict: 'errors', findings };

  const reported = /(?:ERROR|RACECHECK) SUMMARY: (\d+)/.exec(log)?.[1];
  const complaint =
    /^=+ (?:Error|Internal Sanitizer Error|Warning): (.*)/im.exec(log)?.[1] ?? records[0]?.text;
  if (reported === '0' && complete && !problem && complaint === undefined)
    return { tool, verdict: 'clean', findings };

  if (log.includes('WDDM debugger interface'))
    return { tool, verdict: 'inconclusive', findings, problem: NO_DEBUGGER_INTERFACE };

  const byHand =
    'Check that compute-sanitizer supports this GPU, and is as new as the driver. The log has its output.';
  const machine = (cause: string): Problem => ({ kind: 'machine', cause, remedy: byHand });
  const explained =
    problem?.kind === 'timeout' || complaint === undefined
      ? problem
      : machine(`compute-sanitizer says: ${complaint.replace(/\.?$/, '.')}`);
  const fallback =
    reported === undefined
      ? 'compute-sanitizer printed no summary.'
      : `compute-sanitizer counted ${reported} errors, but its report cannot be read.`;
  return { tool, verdict: 'inconclusive', findings, problem: explained ?? machine(fallback) };
}

/** Adds findings that the tool cannot make, at the kernel's own line. */
export function withErrors(
  check: Check,
  messages: readonly string[],
  kernel: FindingContext['kernel'],
): Check {
  const added = Array.from(new Set(messages), (message) => ({ ...kernel, message, count: 1, related: [] }));
  return added.length > 0
    ? { tool: check.tool, verdict: 'errors', findings: [...check.findings, ...added] }
    : check;
}

/** A tensor descriptor that claims more memory than its tensor has. */
export interface OversizedDescriptor {
  readonly name: string;
  readonly extraBytes: number;
  readonly isWritten: boolean;
}

/**
 * Adds the findings for oversized tensor descriptors, whose accesses the tool does not see. The runner
 * detects writes beyond the tensor, but reads cannot be detected.
 */
export function withOversizedDescriptors(
  check: Check,
  oversized: readonly OversizedDescriptor[],
  kernel: FindingContext['kernel'],
): Check {
  const claimOf = ({ name, extraBytes }: OversizedDescriptor): string =>
    `descriptor \`${name}\` claims ${plural(extraBytes, 'byte')} more than its tensor has`;
  const messages = oversized.flatMap((each) =>
    each.isWritten ? `The ${claimOf(each)}, and the kernel writes there.` : [],
  );
  if (messages.length > 0) return withErrors(check, messages, kernel);
  if (!oversized[0] || check.verdict !== 'clean') return check;
  const cause = `The ${claimOf(oversized[0])}, and a read from there cannot be seen.`;
  return {
    ...check,
    verdict: 'inconclusive',
    problem: { kind: 'input', cause, remedy: "Give it its tensor's own shape and strides." },
  };
}
