// The command line of compute-sanitizer, spelled as its own help spells it.
import type { Tool } from '../result/result';
import { PADDING_BYTES } from './findings';

/** What compute-sanitizer's `--help` says. */
export interface SanitizerHelp {
  /** Such as `2023.1.1`. */
  readonly version: string;
  /** For each option, whether it takes a value. */
  readonly options: ReadonlyMap<string, boolean>;
}

export function readHelp(text: string): SanitizerHelp | undefined {
  const version = /^Version (\S+)/m.exec(text)?.[1];
  const listed = text.matchAll(/^ {2}(?:-\w \[ )?(--[\w-]+)(?: \])?( arg\b)?/gm);
  const options = new Map(Array.from(listed, ([, name = '', value]) => [name, value !== undefined]));
  return version === undefined || !options.has('--tool') ? undefined : { version, options };
}

export function toolArguments(
  { options }: SanitizerHelp,
  tool: Tool,
  paths: { readonly xml: string; readonly log: string },
): string[] {
  // Up to CUDA 12.2 a switch takes `yes`, and the filter has another name. Later releases refuse the `yes`.
  const xml = options.get('--xml') ? ['--xml', 'yes'] : ['--xml'];
  const exclude = options.has('--kernel-name-exclude') ? '--kernel-name-exclude' : '--kernel-regex-exclude';
  return [
    ...['--tool', tool, ...xml, '--save', paths.xml, '--log-file', paths.log],
    ...['--show-backtrace', 'device', '--target-processes', 'application-only'],
    ...(tool === 'memcheck' ? ['--padding', String(PADDING_BYTES), '--report-api-errors', 'no'] : []),
    ...(tool === 'memcheck' ? ['--track-stream-ordered-races', 'all'] : []),
    // initcheck must see the harness write the inputs. The other tools exclude the harness's kernels, because
    // a filter that selected the user's kernel could miss it.
    ...(tool === 'initcheck' ? [] : [exclude, 'kns=kl_harness_']),
  ];
}

/** The options for memcheck that this version of the tool lacks. The other tools need no further options. */
export function lackedOptions(help: SanitizerHelp): string[] {
  return toolArguments(help, 'memcheck', { xml: '', log: '' }).filter(
    (word) => word.startsWith('--') && !help.options.has(word),
  );
}

/** The tool's versions at which its supported GPUs or drivers changed, each with its CUDA release. */
const RELEASES = [
  ['2025.3', '13.0'],
  ['2025.2', '12.9'],
  ['2025.1', '12.8'],
  ['2022.4', '12.0'],
] as const;

/** The earliest CUDA release that this version of the tool can be counted as. */
export function releaseOf({ version }: SanitizerHelp): string {
  return RELEASES.find(([first]) => version.localeCompare(first, 'en', { numeric: true }) >= 0)?.[1] ?? '11';
}
