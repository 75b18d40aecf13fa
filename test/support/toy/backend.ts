// A whole back end for a made-up language. Each line of a `.toy` file is a kernel with one variable, such as
// `blur: tile = 8, 16`, where several values are an axis. Its launches run in session.ts, and need no GPU.
import { Failure } from '../../../extension/core/result/failure';
import { LineIndex } from '../../../extension/core/source/positions';
import type { Backend, Benchmark, KernelOutline, Source } from '../../../extension/engine/backends/backend';
import type { Prepared, Report } from '../../../extension/engine/backends/prepared';
import { digestOf } from '../../../extension/engine/store/cache';
import { readText } from '../../../extension/engine/system/files';
import { openToySession, type Script } from './session';

const KERNEL = /^(\w+): (\w+) = ([\d, ]+)$/gm;

interface ToyKernel extends KernelOutline {
  readonly variable: string;
  readonly values: readonly number[];
}

function prepared(benchmark: Benchmark, value: number, report: Report, script: Script): Prepared {
  const { source, kernel } = benchmark;
  return {
    benchmark,
    report,
    code: () => ({ sources: { [source.file]: source.text } }),
    async open({ settings }) {
      const hasReference = report.reference?.problem === undefined;
      const { gpu } = settings;
      return openToySession(this, gpu, script({ kernel: kernel.name, value, gpu, hasReference }));
    },
    withoutReference: ({ problem }) =>
      prepared(benchmark, value, { ...report, reference: { name: 'plain', problem } }, script),
  };
}

function benchmarkOf(source: Source, kernel: ToyKernel, script: Script): Benchmark {
  const { variable, values } = kernel;
  const withValues = (others: readonly number[]): Benchmark =>
    benchmarkOf(source, { ...kernel, values: others }, script);
  return {
    source,
    kernel,
    case: { name: undefined, launch: kernel, errors: [] },
    language: 'toy',
    abilities: () => ({ hasLaunch: true, wantsLaunch: false }),
    variables: () => new Map([[variable, values.join(', ')]]),
    assignments: () => [],
    takesOverride: (name) => name === variable,
    withOverrides(overrides) {
      const given = overrides.findLast((text) => text.startsWith(`${variable}=`));
      return given ? withValues(given.slice(variable.length).match(/\d+/g)?.map(Number) ?? []) : this;
    },
    hasAxes: () => values.length > 1,
    suggestAxes: () => [],
    annotationTemplate: () => `${kernel.name}: ${variable} = 1`,
    async findLaunch() {
      return this;
    },
    listPoints: async () =>
      values.map((value) => ({ benchmark: withValues([value]), at: { [variable]: value } })),
    async prepare() {
      const [value = 1] = values;
      const launch: Report['launch'] = {
        origin: 'annotation',
        instance: kernel.name,
        grid: [1, 1, 1],
        block: [value, 1, 1],
        sharedBytes: 0,
        cooperative: false,
        arguments: [{ name: 'x', type: 'float*', value: 'rand(64)', sizeBytes: 256 }],
      };
      return prepared(this, value, { launch, variables: { [variable]: value } }, script);
    },
  };
}

/** By default a launch takes as many microseconds as its variable says. */
export function toyBackend(script: Script = ({ value }) => ({ timeUs: value })): Backend {
  return {
    title: 'a toy kernel',
    fileTypes: [{ languageIds: ['toy'], extensions: ['toy'], isDedicated: true }],
    lineComment: '#',
    mayHoldKernels: (text) => text.includes(':'),
    overriddenName(text) {
      const name = /^(\w+)=/.exec(text)?.[1];
      if (name === undefined) throw new Failure('input', `Cannot read ${text}.`, 'Write name=value.');
      return name;
    },
    placeholdersIn: () => [],
    read(file, unsaved) {
      const text = readText(file, unsaved);
      const kernels = Array.from(
        text.matchAll(KERNEL),
        ({ 0: line, 1: name = '', 2: variable = '', 3: values = '', index }) => ({
          name,
          qualifiedName: name,
          start: index,
          end: index + line.length,
          nameSpan: { start: index, end: index + name.length },
          variable,
          values: values.split(',').map(Number),
        }),
      );
      return {
        ...{ backend: this, file, text, unsaved, kernels },
        lines: new LineIndex(text),
        benchmarksOf(kernel: ToyKernel, overrides = []) {
          return [benchmarkOf(this, kernel, script).withOverrides(overrides)];
        },
        fingerprinter: () => (kernel) => digestOf(text.slice(kernel.start, kernel.end)),
        checkAnnotations: () => [],
        strayAnnotations: () => [],
      };
    },
  };
}
