import { resolve } from 'node:path';
import { writeDocument } from '../core/result/document';
import { Failure } from '../core/result/failure';
import { FINDING } from './exitStatus';
import { numberOf, settingsOf } from './options';
import { print, showProgress } from './output';
import { withEngine } from './terminal';
import { readSummary, type TraceOptions } from './trace';

export type RecordOptions = TraceOptions & Readonly<Record<string, unknown>>;

/** Records a program, and summarises the trace of each of its processes. */
export async function record(words: readonly string[], options: RecordOptions): Promise<number> {
  const isSeconds = (value: number): boolean => value > 0 && value <= 43_200;
  const optional = (name: string, isValid: (value: number) => boolean, needs: string): number | undefined =>
    options[name] === undefined ? undefined : numberOf(name, options[name], isValid, needs);
  const stretch = {
    delaySeconds: optional('delay', (value) => value === 0 || isSeconds(value), 'from 0 to 43200 seconds'),
    durationSeconds: optional('duration', isSeconds, 'above 0 and up to 43200 seconds'),
    scope: typeof options.scope === 'string' && options.scope !== '' ? options.scope : undefined,
    skip: optional('skip', (value) => Number.isSafeInteger(value) && value >= 0, 'a whole number, from 0'),
  };
  if (stretch.skip !== undefined && stretch.scope === undefined)
    throw new Failure('input', '--skip counts scopes.', 'Name one with --scope.');
  const { paths, failure } = await withEngine((engine, signal) =>
    engine.record({
      ...stretch,
      words,
      signal,
      onProgress: (stage, code) => showProgress(code === 'waiting' ? stage : '', code),
      settings: settingsOf(options),
      folder: process.cwd(),
      isNative: options.native === true,
      isAlsoUnprofiled: options.unprofiled === true,
      outputFolder: resolve(typeof options.output === 'string' ? options.output : '.'),
    }),
  );
  const summaries = [];
  for (const path of paths) summaries.push({ path, ...(await readSummary(path, options)) });
  const traces = summaries.map(({ path, content }) => ({ path, ...content }));
  const all = {
    events: traces.reduce((sum, { events }) => sum + events, 0),
    warnings: [...(failure === undefined ? [] : [failure]), ...traces.flatMap(({ warnings }) => warnings)],
    devices: traces.flatMap(({ devices }) => devices),
    operators: traces.flatMap(({ operators }, i) => {
      const earlier = traces.slice(0, i).flatMap(({ devices }) => devices).length;
      return operators.map((row) => ({ ...row, device: earlier + row.device }));
    }),
    traces,
  };
  const texts = [...summaries.map(({ text }) => text()), ...(failure === undefined ? [] : [`${failure}\n`])];
  print(options.json ? writeDocument(all) : texts.join('\n'));
  return failure === undefined ? 0 : FINDING;
}
