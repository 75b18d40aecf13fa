import type { Resources } from '../result/result';

export interface CompilerMessage {
  readonly severity: 'error' | 'warning';
  readonly text: string;
  /** Absent for a message about no place, such as a bad flag. */
  readonly place: { file: string; line: number; column: number | undefined } | undefined;
  /** The places whose template instantiations led here, innermost first. */
  readonly instantiatedAt: { file: string; line: number }[];
  /** Whether it arose while a template was instantiated. Of several in one instance, only the first says so. */
  readonly isInInstance: boolean;
  /** The source line that the compiler quoted, and the index in it that it pointed at. */
  readonly excerpt: { text: string; index: number } | undefined;
}

/** The most lines to read below one message. The compiler shortens longer chains of instantiations itself. */
const MAX_DETAIL_LINES = 200;

const SEVERITY = String.raw`(?:catastrophic |fatal |internal )?(error|warning)`;
const FRONT_END = new RegExp(String.raw`^(.+?)\((\d+)\): ${SEVERITY}(?: #[\w-]+)?: (.*)`);
const PREPROCESSOR = new RegExp(String.raw`^(.+?):(\d+):(?:(\d+):)? ${SEVERITY}: (.*)`);
const UNPLACED =
  /^(?:ptxas|nvcc|nvrtc|gcc|cc1plus|<command-line>|Command-line)\b.*?\b(error|fatal|warning)\b[^:]{0,200}: (.*)/;

/** CUDA 12.0 puts the place of an instantiation on a line of its own, as `file(2): here`. */
function withPlacesInline(log: string): string {
  return log.replace(/ ?\n(.*)\((\d+)\): here$/gm, (_, file: string, line: string) =>
    file === '' ? ` at line ${line}` : ` at line ${line} of ${file}`,
  );
}

/** Reads the errors and warnings of NVRTC, nvcc, the host's preprocessor and ptxas. */
export function readMessages(log: string): CompilerMessage[] {
  const lines = withPlacesInline(log).split('\n');
  return lines.flatMap((line, i): CompilerMessage[] => {
    const front = FRONT_END.exec(line);
    const preprocessor = PREPROCESSOR.exec(line);
    const [, file, lineNumber, column, severity, text] = front
      ? [front[0], front[1], front[2], undefined, front[3], front[4]]
      : (preprocessor ?? [
          undefined,
          undefined,
          undefined,
          undefined,
          ...(UNPLACED.exec(line)?.slice(1) ?? []),
        ]);
    if (text === undefined) return [];

    let end = i + 1;
    while (front && /^\s+\S|: note /.test(lines[end] ?? '') && end - i <= MAX_DETAIL_LINES) end++;
    const details = lines.slice(i + 1, end);
    const caret = details.findIndex((detail) => /^\s*\^$/.test(detail));
    const quoted = details[caret - 1];
    const chain = details.join('\n').matchAll(/ at line (\d+)(?: of (.+))?$/gm);
    let current = file ?? '';
    return [
      {
        severity: severity === 'warning' ? 'warning' : 'error',
        text: text.trim(),
        place:
          file === undefined
            ? undefined
            : { file, line: Number(lineNumber), column: column ? Number(column) : undefined },
        instantiatedAt: Array.from(chain, (step) => ({
          file: (current = step[2] ?? file ?? current),
          line: Number(step[1]),
        })),
        isInInstance: details.some((detail) => /^\s*detected during\b/.test(detail)),
        excerpt:
          quoted === undefined ? undefined : { text: quoted, index: details[caret]?.indexOf('^') ?? 0 },
      },
    ];
  });
}

/** The log without the messages that `isDropped` picks by their file. A message's notes go with it. */
export function withoutMessagesIn(log: string, isDropped: (file: string) => boolean): string {
  return log
    .split(/^(?=\S)(?!.*\(\d+\): (?:note\b|here$))/m)
    .filter((message) => !isDropped(FRONT_END.exec(message)?.[1] ?? ''))
    .join('');
}

export function firstError(log: string): CompilerMessage | undefined {
  return readMessages(log).find(({ severity }) => severity === 'error');
}

/** A failed compile's first error, or else the first line of its log. */
export function firstProblemIn(log: string): string {
  return firstError(log)?.text ?? log.trim().split('\n')[0] ?? '';
}

/** The header at which nvcc's preprocessor stopped, because it could not find it. */
export function missingHeaderIn(log: string): string | undefined {
  return /^(.+): No such file or directory$/.exec(firstError(log)?.text ?? '')?.[1];
}

/** Reads a kernel's part of the report that `ptxas -v` prints. */
export function readResources(log: string, symbol: string): Resources | undefined {
  const report = log.split('Compiling entry function ').find((part) => part.startsWith(`'${symbol}'`));
  if (!report?.includes(' registers')) return undefined;
  const number = (pattern: RegExp): number => Number(pattern.exec(report)?.[1] ?? 0);
  return {
    registers: number(/Used (\d+) registers/),
    barriers: number(/used (\d+) barriers/),
    staticSharedBytes: number(/\b(\d+) bytes smem/),
    stackBytes: Math.max(number(/\b(\d+) bytes stack frame/), number(/\b(\d+) bytes cumulative stack/)),
    spillStoreBytes: number(/\b(\d+) bytes spill stores/),
    spillLoadBytes: number(/\b(\d+) bytes spill loads/),
  };
}
