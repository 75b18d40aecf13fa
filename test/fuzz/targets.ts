// Each parser, called as the product calls it, with what must hold for any input.
import assert from 'node:assert/strict';
import { mkdirSync, writeFileSync } from 'node:fs';
import { join } from 'node:path';
import { Language, Parser } from 'web-tree-sitter';
import { ptxInstructions } from '../../extension/core/assembly/ptx';
import { sassInstructions } from '../../extension/core/assembly/sass';
import { annotationOf } from '../../extension/core/capture/annotation';
import { planReplay, requireSavedArguments } from '../../extension/core/capture/replay';
import { readMessages, readResources } from '../../extension/core/compile/log';
import { readEntry, variablesUsedBy } from '../../extension/core/compile/ptx';
import { scalarType, type Type } from '../../extension/core/compile/types';
import { completionsAt } from '../../extension/core/editing/completion';
import { hoverAt } from '../../extension/core/editing/hover';
import { Module } from '../../extension/core/infer/parsing/module';
import { parserOf, type Parse } from '../../extension/core/infer/parsing/syntax';
import { inferLaunch } from '../../extension/core/infer/inference';
import { readCases } from '../../extension/core/launch/annotation';
import { checkAnnotations } from '../../extension/core/launch/checking';
import { Lowering } from '../../extension/core/launch/lowering';
import { MAX_NPY_HEADER_BYTES, readNpyHeader } from '../../extension/core/launch/npy';
import { groupFindings } from '../../extension/core/memcheck/findings';
import { readRecords } from '../../extension/core/memcheck/records';
import { explainLog } from '../../extension/core/profile/errors';
import { readRawPage, readSourcePage } from '../../extension/core/profile/pages';
import { readPythonCases, settingsOf } from '../../extension/core/python/annotation';
import { checkPythonAnnotations } from '../../extension/core/python/checking';
import { indexPython } from '../../extension/core/python/kernels';
import { readResults } from '../../extension/core/result/document';
import { Failure } from '../../extension/core/result/failure';
import { wordResult } from '../../extension/core/result/wording';
import { sliceOf } from '../../extension/core/slice/slice';
import { isForDevice } from '../../extension/core/source/declarations';
import { findIncludes, redefineMacros } from '../../extension/core/source/directives';
import { indexSource } from '../../extension/core/source/kernels';
import { LineIndex } from '../../extension/core/source/positions';
import { preprocess } from '../../extension/core/source/preprocessor';
import type { Span } from '../../extension/core/source/tokens';
import { readArguments } from '../../extension/core/trace/reading/reader';
import { Viewer } from '../../extension/core/trace/viewing/viewer';
import {
  allowedFlags,
  type Invocation,
} from '../../extension/engine/backends/cuda/compile/buildSettings/allowedFlags';
import { findCommand } from '../../extension/engine/backends/cuda/compile/buildSettings/compileCommands';
import { readProperties } from '../../extension/engine/backends/cuda/compile/buildSettings/cppProperties';
import { decodeText } from '../../extension/engine/system/files';
import { ROOT } from '../../scripts/project';
import { CAPTURED_KERNEL, findStored } from '../support/captures';
import { readTrace } from '../support/traces';
import type { Material } from './mutations';
import * as samples from './samples';

export interface Target {
  readonly material: Material;
  /** No piece of its inputs repeats or nests without measure: NVIDIA's tools write them. */
  readonly isRegular?: true;
  /** `folder` is for the parsers that read from disk. */
  readonly read: (bytes: Buffer, folder: string) => void;
}

/** For the parsers that give their reason as a value. */
const refusal = (reason: string): Failure => new Failure('input', reason, '');

function requireInside(text: string, spans: readonly Span[]): void {
  for (const { start, end } of spans)
    assert(start >= 0 && start <= end && end <= text.length, 'a stray span');
}

function readCuda(bytes: Buffer): void {
  const text = decodeText(bytes);
  const index = indexSource(text);
  requireInside(text, [...index.kernels, ...index.kernels.map(({ nameSpan }) => nameSpan)]);
  checkAnnotations(index, 'k.cu', new LineIndex(text));
  const cursor = text.indexOf('@bench', text.length >> 2) + (text.length % 60);
  completionsAt(index, cursor);
  hoverAt(index, cursor, () => undefined);
  findIncludes(text);
  const { text: redefined } = redefineMacros(text, new Map([['TILE', '8']]));
  assert(redefined.split('\n').length === text.split('\n').length, 'a redefinition moved the lines');
}

function readProgram(bytes: Buffer): void {
  const file = { path: 'k.cu', text: decodeText(bytes) };
  const expansion = preprocess(file, (name) => (name === 'self' ? file : undefined), 'sm_90');
  sliceOf(expansion, isForDevice, () => false);
}

let parse: Parse;

/** Before the first input. */
export async function loadGrammar(): Promise<Parse> {
  await Parser.init();
  const grammar = await Language.load(join(ROOT, 'node_modules/tree-sitter-cuda/tree-sitter-cuda.wasm'));
  return (parse = parserOf(new Parser().setLanguage(grammar)));
}

/** What is inferred must be an annotation that reads without an error. */
function inferOneLaunch(bytes: Buffer): void {
  const file = { path: 'k.cu', text: decodeText(bytes) };
  const module = new Module(
    file.path,
    preprocess(file, () => undefined, undefined),
    parse,
  );
  const kernels = module.functions.filter(({ isKernel }) => isKernel);
  const kernel = kernels[bytes.length % kernels.length];
  if (!kernel) throw refusal('It has no kernel.');
  const work = inferLaunch(kernel, [module], undefined);
  let step = work.next();
  while (!step.done) step = work.next();
  if ('reason' in step.value) throw refusal(step.value.reason);
  const { annotation } = step.value;
  const annotated = indexSource(`${annotation}\n__global__ void ${kernel.name}() {}`).kernels[0];
  if (annotated) assert.deepEqual(readCases(annotated)[0]!.errors.map(String), [], annotation);
}

function readPython(bytes: Buffer): void {
  const text = decodeText(bytes);
  const index = indexPython(text);
  requireInside(text, index.kernels);
  checkPythonAnnotations(index, 'k.py', new LineIndex(text));
  for (const { comments } of index.kernels)
    requireInside(text, readPythonCases(comments).flatMap(settingsOf));
}

function readAndViewTrace(bytes: Buffer): void {
  const trace = readTrace(bytes, [bytes.length >> 1]);
  assert(Number.isFinite(trace.endUs), 'the trace has no end');
  const viewer = new Viewer(trace);
  assert(viewer.outline().overview.every(Number.isFinite), 'the overview is no number');
  for (const { busyUs, idleUs } of viewer.summary({ kind: 'summary' }))
    assert(Number.isFinite(busyUs + idleUs), 'the summary is no number');
  for (const kind of ['timeline', 'gpu', 'host'] as const) {
    const chart = { kind };
    const { tracks, endUs } = viewer.tracks({ kind: 'tracks', chart });
    const rows = tracks.slice(0, 20).map((_, track): [number, number] => [track, 0]);
    const range = { startUs: 0, endUs };
    const { slice: drawn } = viewer.slices({ kind: 'slices', chart, range, buckets: 50, rows, search: 'a' });
    for (const slice of drawn.slice(0, 3)) viewer.details({ kind: 'details', chart, slice });
  }
  readArguments(bytes.subarray(Math.max(bytes.indexOf('{', bytes.length >> 1), 0)));
}

const FLOAT = scalarType('float', 'f32');
const pointerTo = (pointee: Type): Type => ({
  kind: 'pointer',
  name: `${pointee.name}*`,
  sizeBytes: 8,
  pointee,
});
const ENTRY = {
  symbol: 'k',
  parameters: [scalarType('int', 'i32'), pointerTo(pointerTo(FLOAT)), pointerTo(FLOAT)],
};
const VARIABLE = { symbol: '_ZN2ns5scaleE', space: 'global', sizeBytes: 4, itemBytes: 4, items: undefined };

/** Up to the plan, with the answer that the compiler gives for the kernel. */
function replayCapture(bytes: Buffer, folder: string): void {
  const capture = findStored(folder, bytes)!;
  requireSavedArguments(capture.launch, []);
  const kernel = indexSource(CAPTURED_KERNEL).kernels[0]!;
  const annotated = indexSource(`${annotationOf(kernel, capture.launch)}\n${CAPTURED_KERNEL}`).kernels[0]!;
  const target = readCases(annotated)[0]!;
  if (target.errors[0]) throw target.errors[0];
  const context = { capture, code: CAPTURED_KERNEL, asksTypes: false };
  const lowering = new Lowering(annotated, target, target.launch!, undefined, () => '', undefined, context);
  lowering.attempt();
  lowering.questionnaire.answer([ENTRY]);
  const { allocations } = planReplay(lowering.attempt()!.captured!, {
    ptx: '',
    variables: [VARIABLE],
  });
  // The worker computes with these.
  for (const { saved, sizeBytes } of allocations)
    assert(BigInt(saved!.address) >= 0n && BigInt(sizeBytes) >= 0n);
}

function readNpy(bytes: Buffer): void {
  const header = readNpyHeader(bytes.subarray(0, MAX_NPY_HEADER_BYTES), bytes.length);
  if (typeof header === 'string') throw refusal(header);
  assert(header.dataBytes > 0 && header.offsetBytes + header.dataBytes <= bytes.length, 'data past the end');
}

/** These readers turn every exception into a sentence, so JavaScript's own are told by their words. */
const settingsReader =
  (name: string, read: (path: string, problems: string[]) => Invocation | undefined): Target['read'] =>
  (bytes, folder) => {
    const path = join(folder, name);
    mkdirSync(join(path, '..'), { recursive: true });
    writeFileSync(path, bytes);
    const problems: string[] = [];
    const invocation = read(path, problems);
    if (invocation) allowedFlags(invocation, problems);
    assert.doesNotMatch(problems.join(), /call stack|of undefined|of null|not a function|Invalid \w+ length/);
    if (!invocation) throw refusal(problems.join());
  };

function readSanitizer(bytes: Buffer): void {
  const buffers = [{ name: 'x', address: 0x7f00_0000_0000n, sizeBytes: 2 ** 40, elementBytes: 4 }];
  const kernel = { file: 'k.cu', line: 1 };
  groupFindings(readRecords(bytes.toString()).records, { buffers, ownFile: (path) => path, kernel });
}

function readPtx(bytes: Buffer): void {
  const ptx = bytes.toString();
  const symbol = /\.entry (\w+)/.exec(ptx)?.[1] ?? 'k';
  readEntry(ptx, symbol);
  variablesUsedBy(ptx, symbol);
  ptxInstructions(ptx, symbol);
}

export const TARGETS: Record<string, Target> = {
  cuda: { material: samples.CUDA, read: readCuda },
  preprocessor: { material: samples.CUDA, read: readProgram },
  inference: { material: samples.PROGRAMS, read: inferOneLaunch },
  python: { material: samples.PYTHON, read: readPython },
  trace: { material: samples.TRACE, read: readAndViewTrace },
  capture: { material: samples.CAPTURE, read: replayCapture },
  npy: { material: samples.NPY, read: readNpy },
  properties: {
    material: samples.PROPERTIES,
    read: settingsReader('.vscode/c_cpp_properties.json', (...args) => readProperties(...args)?.invocation),
  },
  commands: {
    material: samples.COMMANDS,
    read: settingsReader('compile_commands.json', (path, problems) =>
      findCommand(join(path, '../k.cu'), [path], problems),
    ),
  },
  sanitizer: { material: samples.SANITIZER, read: readSanitizer },
  log: {
    material: samples.COMPILE_LOG,
    read: (bytes) => [readMessages(String(bytes)), readResources(String(bytes), 'k')],
  },
  ptx: { material: samples.PTX, isRegular: true, read: readPtx },
  sass: {
    material: samples.SASS,
    isRegular: true,
    read: (bytes) => sassInstructions(String(bytes), /\.text\.(\S+)/.exec(String(bytes))?.[1] ?? ''),
  },
  ncu: {
    material: samples.NCU,
    read: (bytes) => [readRawPage(String(bytes)), readSourcePage(String(bytes)), explainLog(String(bytes))],
  },
  results: {
    material: samples.RESULTS,
    read: (bytes) => readResults(decodeText(bytes), 'r.json').map(wordResult),
  },
};
