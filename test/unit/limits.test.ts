import { linkSync, readFileSync, truncateSync } from 'node:fs';
import { dirname, join } from 'node:path';
import { gzipSync } from 'node:zlib';
import { expect, test, vi } from 'vitest';
import { MAX_PARAMETER_BYTES } from '../../extension/core/capture/capture';
import { MAX_FIELDS } from '../../extension/core/compile/probeLibrary';
import { scalarType, type Type } from '../../extension/core/compile/types';
import { readCases } from '../../extension/core/launch/annotation';
import { checkAnnotations } from '../../extension/core/launch/checking';
import { MAX_RUNS } from '../../extension/core/launch/fills';
import { MAX_AXIS_VALUES } from '../../extension/core/launch/functions';
import * as expressions from '../../extension/core/expression/parser';
import * as annotation from '../../extension/core/launch/limits';
import { Lowering } from '../../extension/core/launch/lowering';
import { MAX_NPY_HEADER_BYTES, readNpyHeader } from '../../extension/core/launch/npy';
import { MAX_VALUE_BYTES } from '../../extension/core/launch/packing';
import { listPoints, MAX_COMBINATIONS } from '../../extension/core/launch/points';
import { MAX_DOCUMENT_BYTES } from '../../extension/core/result/document';
import { checkPythonAnnotations } from '../../extension/core/python/checking';
import { indexPython } from '../../extension/core/python/kernels';
import { sliceOf } from '../../extension/core/slice/slice';
import { indexSource } from '../../extension/core/source/kernels';
import * as program from '../../extension/core/source/limits';
import { LineIndex } from '../../extension/core/source/positions';
import { preprocess } from '../../extension/core/source/preprocessor';
import { MAX_POINTS } from '../../extension/core/sweep/sweep';
import * as trace from '../../extension/core/trace/limits';
import { MAX_RECORD_BYTES } from '../../extension/engine/store/captures';
import * as options from '../../extension/engine/backends/cuda/compile/buildSettings/commandLine';
import {
  findCommand,
  MAX_DATABASE_BYTES,
} from '../../extension/engine/backends/cuda/compile/buildSettings/compileCommands';
import * as properties from '../../extension/engine/backends/cuda/compile/buildSettings/cppProperties';
import { MAX_SOURCE_BYTES, readText } from '../../extension/engine/system/files';
import { findFiles, MAX_ENTRIES } from '../../extension/engine/trace/ranks/findFiles';
import { TraceFile } from '../../extension/engine/trace/traceFile';
import { listProblems, MAX_PROBLEMS } from '../../extension/engine/tuning/problems';
import { ROOT } from '../../scripts/project';
import { numbered } from '../fuzz/mutations';
import { findStored, RECORD } from '../support/captures';
import { npy } from '../support/npy';
import { scratchFolder } from '../support/scratch';
import { kernel, readTrace } from '../support/traces';

/** Of processor time, which other programs do not lengthen. */
const QUICK_MS = 4000;

const { folder, write } = scratchFolder();
const read = (file: string): string => readFileSync(join(ROOT, file), 'utf8');

const UNITS: Record<string, number> = { KiB: 2 ** 10, MiB: 2 ** 20, GiB: 2 ** 30 };
const STATED = new Map(
  Array.from(
    read('docs/limits.md').matchAll(/^\| (.+?) +\| (.+?) +\| (\d[\d,]*)(?: (\w+))? +\|$/gm),
    ([, input, what, number, unit]) => [
      `${input}: ${what}`.replaceAll('`', ''),
      Number(number!.replaceAll(',', '')) * (unit ? UNITS[unit]! : 1),
    ],
  ),
);

function failOn(problems: readonly (string | { message: string })[]): void {
  const [first] = problems;
  if (first !== undefined) throw new Error(typeof first === 'string' ? first : first.message);
}

/** It takes no room on disk. */
function fileOfSize(name: string, sizeBytes: number): string {
  const path = write(name, '');
  truncateSync(path, sizeBytes);
  return path;
}

const sourceWith = (statements: string): string =>
  `// @bench k<<<1, 1>>>(n); ${statements}\n__global__ void k(int n) {}`;

function check(statements: string): void {
  const text = sourceWith(statements);
  failOn(checkAnnotations(indexSource(text), 'k.cu', new LineIndex(text)));
}

function checkPython(statements: string): void {
  const text = `# @bench ${statements}\ndef f(): pass`;
  failOn(checkPythonAnnotations(indexPython(text), 'k.py', new LineIndex(text)));
}

const sweep = (statements: string): Promise<unknown> =>
  listPoints(readCases(indexSource(sourceWith(statements)).kernels[0]!)[0]!, undefined, () =>
    Promise.resolve(),
  );

/** With `type` as what the compiler says of the parameter. */
function lower(statements: string, type: Type): void {
  const annotated = indexSource(sourceWith(statements)).kernels[0]!;
  const target = readCases(annotated)[0]!;
  const lowering = new Lowering(annotated, target, target.launch!, undefined, () => '');
  lowering.attempt();
  const entry = { symbol: 'k', parameters: [type] };
  lowering.questionnaire.answer([entry]);
  if (lowering.attempt()) return;
  // It has asked for the struct's layout.
  lowering.questionnaire.answer([entry, type]);
  lowering.attempt();
}

const BYTE = scalarType('char', 'i8');
const arrayOf = (element: Type, count: number): Type => ({
  kind: 'array',
  name: 'A',
  sizeBytes: count * element.sizeBytes,
  element,
  count,
});
const structOf = (...types: Type[]): Type => ({
  kind: 'struct',
  name: 'S',
  sizeBytes: 8,
  fields: types.map((type, i) => ({ offsetBytes: 4 * i, type })),
  defaultsToZero: true,
});
const pointerTo = (pointee: Type): Type => ({ kind: 'pointer', name: 'P', sizeBytes: 8, pointee });

const openTrace = async (path: string): Promise<unknown> => (await TraceFile.open(path)).read();

/** Reading up to the real limit takes seconds and gigabytes. */
async function readWithLimit(name: keyof typeof trace, limit: number, content: unknown): Promise<void> {
  vi.resetModules();
  vi.doMock('../../extension/core/trace/limits', () => ({ ...trace, [name]: limit }));
  (await import('../support/traces')).readTrace(content);
}

const EVENTS = Array.from({ length: 51 }, (_, i) => ({ ph: 'i', ts: i, name: `n${i}` }));

function readSettings(work: (problems: string[]) => unknown): void {
  const problems: string[] = [];
  work(problems);
  failOn(problems);
}

const readProperties = (path: string): void =>
  readSettings((problems) => properties.readProperties(path, problems));
const readOptions = (paths: string[]): void =>
  readSettings((problems) =>
    options.withOptionsFiles(
      paths.map((path) => `@${path}`),
      folder,
      problems,
    ),
  );

function slice(text: string, header = ''): void {
  const included = { path: 'a.h', text: header };
  sliceOf(
    preprocess({ path: 'k.cu', text }, () => included, 'sm_90'),
    () => true,
    () => false,
  );
}

/** The manual's row, its constant, the refusal's words, and what reads an input of a given measure. */
type Limit = [row: string, most: number, words: string, attempt: (measure: number) => unknown];

/** Those that are tried at the limit, and just past it. */
const EXACT: Limit[] = [
  [
    'Annotation: Statements',
    annotation.MAX_STATEMENTS,
    '1000 statements',
    (count) => check(`n = 1${numbered(count - 2, (i) => `; a${i} = 1`)}`),
  ],
  [
    'Annotation: Statements',
    annotation.MAX_STATEMENTS,
    '1000 statements',
    (count) => checkPython('n = 1;'.repeat(count)),
  ],
  [
    'Annotation: Tokens in a CUDA statement',
    annotation.MAX_STATEMENT_TOKENS,
    '4000 tokens',
    (count) => check(`n = 1; a = {${numbered(count - 4, (i) => (i % 2 ? ',' : '1'))}}`),
  ],
  [
    'Annotation: Nesting of an expression',
    expressions.MAX_NESTING,
    'nest 100 deep',
    (depth) => check(`n = ${'('.repeat(depth - 1)}1${')'.repeat(depth - 1)}`),
  ],
  [
    'Annotation: Names that each refer to the next',
    annotation.MAX_DEFINITION_DEPTH,
    'over 100 others',
    (count) => check(`a0 = 1; ${numbered(count - 1, (i) => `a${i + 1} = a${i}; `)}n = a${count - 1}`),
  ],
  [
    'Annotation: Operations that each take the result of the next',
    annotation.MAX_OPERATION_DEPTH,
    '400 operations',
    (count) => check(`n = 1${' + 1'.repeat(count - 2)}`),
  ],
  [
    'Annotation: Size of a value that is written out',
    MAX_VALUE_BYTES,
    'over 1 MiB',
    (sizeBytes) => lower('n = {1}', arrayOf(BYTE, sizeBytes)),
  ],
  [
    'Annotation: Fields of a struct',
    MAX_FIELDS,
    '512 fields',
    (count) => lower(`n = {${'1, '.repeat(count)}}`, structOf()),
  ],
  [
    "Annotation: Fields to fill in a buffer's element",
    MAX_RUNS,
    'over 1024 fields',
    (count) => lower('n = randint(1, 0, 2)', pointerTo(arrayOf(structOf(BYTE), count))),
  ],
  [
    'Sweep: Axes of a CUDA case',
    annotation.MAX_AXES,
    '100 axes',
    (count) => check(`n = 1${numbered(count, (i) => `; a${i} = sweep(1)`)}`),
  ],
  [
    'Sweep: Values of a CUDA axis',
    MAX_AXIS_VALUES,
    '100000 values',
    (count) => check(`n = sweep(steps(2, ${count}, 1), steps(1, 1, 1))`),
  ],
  [
    'Sweep: Points, and values of a Python range',
    MAX_POINTS,
    '10000 points',
    (count) => sweep(`n = sweep(steps(1, ${count}, 1))`),
  ],
  [
    'Tuning: Problem sizes',
    MAX_PROBLEMS,
    '64 problem sizes',
    (count) => listProblems([[1, 2], Array.from({ length: count }, (_, i) => i)], [1]),
  ],
  [
    'Trace: Nesting',
    trace.MAX_NESTING,
    'over 500 deep',
    (depth) => readTrace(`{"a": ${'['.repeat(depth)}${']'.repeat(depth)}, "traceEvents": []}`),
  ],
  [
    'Capture: Size of a parameter',
    MAX_PARAMETER_BYTES,
    'has no valid `launch.parameters.0`',
    (sizeBytes) =>
      findStored(
        folder,
        JSON.stringify({ ...RECORD, launch: { ...RECORD.launch, parameters: ['00'.repeat(sizeBytes)] } }),
      ),
  ],
  [
    'compile_commands.json: Options files of a command',
    options.MAX_OPTIONS_FILES,
    '32 options files',
    (count) => readOptions(Array.from({ length: count }, (_, i) => write(`${i}.rsp`, '-DA'))),
  ],
  [
    'c_cpp_properties.json: Nesting',
    properties.MAX_NESTING,
    'over 100 deep',
    (depth) =>
      readProperties(
        write('deep.json', `{"configurations": [{}], "a": ${'['.repeat(depth - 1)}${']'.repeat(depth - 1)}}`),
      ),
  ],
  [
    'Program: Nesting of includes, macro arguments or namespaces',
    program.MAX_DEPTH,
    'too much code',
    (depth) => slice('namespace n {'.repeat(depth)),
  ],
  [
    'Program: Nesting of classes',
    program.MAX_CLASS_DEPTH,
    'too much code',
    (depth) => slice('struct s {'.repeat(depth) + '};'.repeat(depth)),
  ],
  [
    'Program: Macros that each expand to the next',
    program.MAX_MACRO_DEPTH,
    'too much code',
    (count) => slice(`${numbered(count, (i) => `#define M${i} M${i + 1}\n`)}M0`),
  ],
  [
    'Program: Tokens in an #if',
    program.MAX_CONDITION_TOKENS,
    'too much code',
    (count) => slice(`#if ${numbered(count, (i) => (i % 2 ? '+' : '1'))}\n#endif`),
  ],
];

/** Those that are only tried past the limit, since an input at it is slow to make or to read. */
const LARGE: Limit[] = [
  [
    'Source: Size of a file',
    MAX_SOURCE_BYTES,
    'over the limit of 32 MiB',
    (sizeBytes) => readText(fileOfSize('k.cu', sizeBytes)),
  ],
  [
    'Annotation: Items or characters of a value',
    annotation.MAX_VALUE_SIZE,
    '100000 items or characters',
    (count) => check(`n = "${'a'.repeat(count)}"`),
  ],
  [
    'Sweep: Combinations, before where',
    MAX_COMBINATIONS,
    '100000 combinations',
    (count) =>
      sweep(
        `a = sweep(steps(0, ${Math.floor(count / 1000)}, 1)); n = sweep(steps(1, 1000, 1)); where = n == 1`,
      ),
  ],
  [
    '.npy: Size of the header',
    MAX_NPY_HEADER_BYTES,
    'over the limit of 16 KiB',
    (sizeBytes) => {
      const file = npy('<f4', `(1,${' '.repeat(sizeBytes)})`, new Float32Array(1));
      failOn(
        [readNpyHeader(file.subarray(0, MAX_NPY_HEADER_BYTES), file.length)].filter(
          (reason) => typeof reason === 'string',
        ),
      );
    },
  ],
  [
    'Trace: Size, unpacked',
    trace.MAX_TRACE_BYTES,
    'over 8 GiB',
    (sizeBytes) => openTrace(fileOfSize('large.json', sizeBytes)),
  ],
  [
    'Trace: GPUs',
    trace.MAX_GPUS,
    'over 4096 GPUs',
    (count) => readTrace(Array.from({ length: count }, (_, pid) => ({ ...kernel('k', 0, 1), pid }))),
  ],
  [
    'Trace: Devices with memory events',
    trace.MAX_ALLOCATORS,
    'over 10000 devices',
    (count) =>
      readTrace(
        Array.from({ length: count }, (_, id) => ({
          ...{ ph: 'i', name: '[memory]', pid: 1, tid: 1, ts: id },
          args: { 'Device Type': 1, 'Device Id': id, Bytes: 512 },
        })),
      ),
  ],
  [
    'Ranks: Entries in a folder and its subfolders',
    MAX_ENTRIES,
    'over 20,000 files',
    (count) => {
      const first = write('ranks/0.json', '[]');
      for (let i = 1; i < count; i++) linkSync(first, join(dirname(first), `${i}.json`));
      return findFiles([dirname(first)]);
    },
  ],
  ['Trace: Events', trace.MAX_EVENTS, 'over 50 events', () => readWithLimit('MAX_EVENTS', 50, EVENTS)],
  [
    'Trace: Different names',
    trace.MAX_NAMES,
    'over 50 different names',
    () => readWithLimit('MAX_NAMES', 50, EVENTS),
  ],
  [
    'Trace: Size of an event',
    trace.MAX_EVENT_BYTES,
    'over 1 MiB',
    () => readWithLimit('MAX_EVENT_BYTES', 1 << 20, `[{"name": "${'a'.repeat(1 << 20)}`),
  ],
  [
    'Trace: Ratio of gzip, past the first 64 MiB',
    trace.MAX_GZIP_RATIO,
    'over 500 times',
    () =>
      openTrace(
        write(
          'spaces.gz',
          Buffer.concat([gzipSync('[{}'), ...Array(2000).fill(gzipSync(Buffer.alloc(4 << 20, ' ')))]),
        ),
      ),
  ],
  [
    'Capture: Size of capture.json',
    MAX_RECORD_BYTES,
    'over the limit of 256 MiB',
    (sizeBytes) => findStored(folder, '', sizeBytes),
  ],
  [
    'compile_commands.json: Size',
    MAX_DATABASE_BYTES,
    'over the limit of 64 MiB',
    (sizeBytes) =>
      readSettings((problems) =>
        findCommand(join(folder, 'k.cu'), [fileOfSize('compile_commands.json', sizeBytes)], problems),
      ),
  ],
  [
    'compile_commands.json: Size of an options file',
    options.MAX_OPTIONS_BYTES,
    'over the limit of 1 MiB',
    (sizeBytes) => readOptions([fileOfSize('large.rsp', sizeBytes)]),
  ],
  [
    'c_cpp_properties.json: Size',
    properties.MAX_PROPERTIES_BYTES,
    'over the limit of 1 MiB',
    (sizeBytes) => readProperties(fileOfSize('properties.json', sizeBytes)),
  ],
  [
    'c_cpp_properties.json: Size with its variables expanded',
    properties.MAX_EXPANDED_CHARACTERS,
    'over 4 MiB',
    (sizeBytes) =>
      readProperties(
        write(
          'growing.json',
          JSON.stringify({
            env: { a: 'a'.repeat(Math.ceil(sizeBytes / 10)) },
            configurations: [{ defines: Array(10).fill('${a}') }],
          }),
        ),
      ),
  ],
  [
    'Program: Tokens read and expanded, with every header',
    program.MAX_TOKENS,
    'too much code',
    (count) =>
      slice('#include "a.h"\n'.repeat(Math.ceil(count / 10_000)), `#if 0\n${'a '.repeat(10_000)}\n#endif`),
  ],
];

test('the manual states each limit with its value', () => {
  const results = ['Results: Size of a file', MAX_DOCUMENT_BYTES] as const;
  expect(STATED).toEqual(new Map([...EXACT, ...LARGE, results].map(([row, most]) => [row, most])));
});

test("the manual states inference's limits", () => {
  expect(read('docs/limits.md')).toContain(
    `nests over ${program.MAX_SYNTAX_DEPTH} deep, or takes over ${program.MAX_PARSE_MS / 1000} s`,
  );
});

test("the Python runner's limits are those of CUDA sweeps", () => {
  const code = read('extension/runner/kernel_lens_runner/loading/points.py').replaceAll('_', '');
  expect(code).toContain(`\nMAXPOINTS = ${MAX_POINTS}\nMAXCOMBINATIONS = ${MAX_COMBINATIONS}\n`);
});

test.each(EXACT)('%s may be %i', async (_, most, __, attempt) => {
  await expect(
    Promise.resolve(most)
      .then(attempt)
      .then(() => 'read'),
  ).resolves.toBe('read');
});

test.each([...EXACT, ...LARGE])(
  '%s past %i is quickly refused with "%s"',
  async (_, most, words, attempt) => {
    const before = process.cpuUsage();
    await expect(Promise.resolve(most + 1).then(attempt)).rejects.toThrow(words);
    expect(process.cpuUsage(before).user / 1000).toBeLessThan(QUICK_MS);
  },
);
