// Makes a baseline of another kernel, or of this one at a git revision.
import { basename } from 'node:path';
import { conditionsOf } from '../../../core/compare/differences';
import { applyOverrides, type Case } from '../../../core/launch/annotation';
import { Failure } from '../../../core/result/failure';
import { listWords } from '../../../core/result/format';
import { fileKindOf } from '../../../core/source/fileKinds';
import {
  isPythonSource,
  isPythonSubject,
  overloadsOf,
  ownerOf,
  readSource,
  subjectsOfOrigin,
  type Benchmark,
} from '../../backends/anySubject';
import { realPathOf } from '../../system/files';
import { Repository } from '../../store/git';
import type { Services } from '../../backends/cuda/buildContext';
import type { Contender, BaselineRun } from './comparing';
import { gapsIn, sourcesOf } from './gaps';
import { isWithin, snapshotAt } from './revision';

/** The variables that a launch's arguments follow from, as opposed to its grid and block. */
function argumentVariables({ launch, definitions }: Case): Set<string> {
  const names = new Set(launch?.args.flatMap(({ tokens }) => tokens.map(({ text }) => text)));
  for (const name of names) for (const { text } of definitions.get(name)?.value.tokens ?? []) names.add(text);
  return names;
}

const argumentsOf = ({ result }: Contender): string => JSON.stringify(conditionsOf(result).arguments);

/** It keeps its own launch. If that has other arguments, it is given this one's sizes. */
export async function prepareKernel(
  run: Contender,
  benchmark: Benchmark,
  signal: AbortSignal,
): Promise<BaselineRun> {
  let other = await run.contenderOf(benchmark, signal);
  const [own, found] = [run.benchmark, other.benchmark];
  const notes: string[] = [];
  if (argumentsOf(other) !== argumentsOf(run) && !isPythonSubject(own) && !isPythonSubject(found)) {
    const names = argumentVariables(own.case);
    const theirs = other.result.variables;
    const values = Object.entries(run.result.variables)
      .filter(([name, value]) => names.has(name) && name in theirs && theirs[name] !== value)
      .map(([name, value]) => `${name} = ${String(value)}`);
    if (values.length > 0) {
      other = await run.contenderOf({ ...found, case: applyOverrides(found.case, values) }, signal);
      notes.push(`It was given ${listWords(values.map((value) => `\`${value}\``))}.`);
    }
  }
  return { result: other.result, code: other.code(), isKept: false, notes };
}

export async function prepareRevision(
  { platform }: Services,
  run: Contender,
  { revision, from }: { revision: string; from?: string },
  signal: AbortSignal,
): Promise<BaselineRun> {
  const own = run.benchmark;
  const { file, kernel: name, nth } = ownerOf(own);
  const holder = Repository.holding(file, platform.environment, signal);
  const repository = from === undefined ? holder : await holder.seenFrom(from);
  const sources = sourcesOf(run.result, run.code(), own.source.unsaved);
  const snapshot = await snapshotAt(repository, revision, file, sources);
  const { texts, added, untracked, unknown } = snapshot;
  const source = readSource(file, texts, isPythonSubject(own));
  const kernel = overloadsOf(source, name)[nth];
  const cases = kernel ? subjectsOfOrigin(source, kernel, own.origin, own.overrides ?? []) : [];
  const [first] = cases;
  if (!first)
    throw new Failure(
      'input',
      `${basename(file)} has no \`${name}\` at ${revision}.`,
      'Choose a later revision.',
    );

  const same = cases.find((each) => each.case.name === own.case.name);
  const isBorrowed = !same?.case.launch && own.case.launch !== undefined && !own.inference && !own.capture;
  // Of one file, so both are of one language.
  const benchmark = isBorrowed ? ({ ...first, case: own.case } as Benchmark) : (same ?? first);
  const baseline = await prepareKernel(run, benchmark, signal);
  const oldSources = sourcesOf(baseline.result, baseline.code, texts);
  const stranger = added.find((path) => oldSources.includes(path));
  if (stranger !== undefined)
    throw new Failure(
      'input',
      `It would use ${stranger}, which ${revision} does not have.`,
      'Choose a later revision.',
    );
  // A command reads the disk, and so launches as today's code does.
  const isFromCommand = (baseline.result.call?.command?.length ?? 0) > 0;
  if (
    isFromCommand &&
    isPythonSource(source) &&
    isPythonSubject(own) &&
    source.index.hostCode !== own.source.index.hostCode
  )
    throw new Failure(
      'input',
      `Its launch comes from a command, and the Python around the kernel has changed since ${revision}.`,
      'Write the launch in a `@bench` comment.',
    );
  const hasNewNativeCode =
    isPythonSubject(own) && [...texts.keys()].some((path) => fileKindOf(path) !== 'python');
  const isUsed = (folder: string): boolean => sources.some((path) => isWithin(realPathOf(path), folder));
  const gaps = await gapsIn({
    ...{ repository, snapshot, sources, oldSources },
    results: [run.result, baseline.result],
    flagFiles: run.flagFiles(),
  });
  return {
    ...baseline,
    gaps,
    notes: [
      ...(isBorrowed ? ["It had no such launch then, so it ran with today's."] : []),
      ...(isFromCommand ? ['Its launch comes from a command, which ran on the files as they are now.'] : []),
      ...baseline.notes,
      ...untracked.flatMap((path) =>
        oldSources.includes(path) ? `${basename(path)} is not in git, and is taken as it is now.` : [],
      ),
      ...unknown.flatMap((path) =>
        isUsed(path) ? [] : `The submodule ${basename(path)} has changed, and is taken as it is now.`,
      ),
      ...(hasNewNativeCode && !run.result.call?.isLaunch
        ? ['C++ or CUDA files have changed too. An extension is taken as it is built now.']
        : []),
    ],
  };
}
