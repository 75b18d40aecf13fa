import { Failure } from '../../result/failure';

const CHROME_JSON = "Kernel Lens opens Chrome's JSON trace format, such as `export_chrome_trace` writes.";
/** Nsight Systems' files have their own reader, so they get here only from inside a gzip. */
const UNPACK = "Unpack it with `gunzip` first. Nsight Systems' files cannot be read while they are gzipped.";

function refuse(looks: string, remedy = CHROME_JSON): Failure {
  return new Failure('input', `This is not a Chrome trace. It looks like ${looks}.`, remedy);
}

/* eslint-disable no-control-regex -- these are files' magic numbers */
const STARTS: readonly (readonly [RegExp, string, string?])[] = [
  [/^\s*$/, 'an empty file', 'Check that the program finished writing it.'],
  [/^SQLite format/, 'an SQLite database, such as Nsight Systems exports', UNPACK],
  [/^NVIDIA Tegra Profiler/, 'an Nsight Systems report', UNPACK],
  [/^NVR\0/, 'an Nsight Compute report', 'Open it in Nsight Compute.'],
  [
    /^(?:PK\x03\x04|\x28\xb5\x2f\xfd|\xfd7zXZ|BZh|\x1f\x8b|[^]{257}ustar)/,
    'an archive',
    'Unpack it first. Only a single layer of gzip is read as it is.',
  ],
  [/^\x80[\x02-\x05]/, "a Python pickle, such as PyTorch's memory snapshot"],
  [/^version https:\/\/git-lfs/, 'a Git LFS pointer', 'Run `git lfs pull`.'],
  [/^\s*</, 'HTML or XML'],
  [/^\0?[\s[{]\0[\s"[{]\0/, 'UTF-16 without a byte order mark', 'Save it as UTF-8.'],
  [
    /^\n[^]*[\0-\x08]/,
    'a protobuf, such as a Perfetto trace or an .xplane.pb',
    'Open the .trace.json.gz beside it, or convert it to JSON.',
  ],
  [/[\0-\x08]/, 'a binary file'],
];
/* eslint-enable no-control-regex */

/** For a file that does not start like JSON. */
export function explainStart(start: Uint8Array): Failure {
  const text = String.fromCharCode(...start.subarray(0, 512));
  const [, looks = 'plain text', remedy] = STARTS.find(([pattern]) => pattern.test(text)) ?? [];
  return refuse(looks, remedy);
}

const KEYS: readonly (readonly [string[], string, string?])[] = [
  [
    ['nodes', 'schema'],
    'a PyTorch execution trace, which has no times',
    'Open the file from `export_chrome_trace`.',
  ],
  [['nodes', 'startTime'], 'a V8 CPU profile'],
  [['profiles', 'shared'], 'a speedscope profile'],
  [['version', 'results'], 'a Kernel Lens result', 'Use Open Result.'],
  [['ph'], 'single events, one to a line', 'Put commas between them, and `[` in front.'],
];

export function explainObject(keys: readonly string[]): Failure {
  const known = KEYS.find(([needed]) => needed.every((key) => keys.includes(key)));
  const listed = keys
    .slice(0, 5)
    .map((key) => JSON.stringify(key.slice(0, 40)))
    .join(', ');
  return known
    ? refuse(known[1], known[2])
    : refuse(`JSON without "traceEvents"${listed && `, whose keys include ${listed}`}`);
}

export function explainArray(firstItem: string): Failure {
  return /"(?:frame|children)"\s*:/.test(firstItem)
    ? refuse("a Proton call tree in Hatchet's format", 'Record with `data="trace"`.')
    : refuse('a JSON array whose items are not events');
}
