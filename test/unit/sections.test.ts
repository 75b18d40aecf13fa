import { readFileSync } from 'node:fs';
import { expect, test } from 'vitest';
import { printResult } from '../../extension/cli/resultText';
import { readResults } from '../../extension/core/result/document';
import { sectionsOf } from '../../extension/core/result/sections';
import { fixture } from '../support/bench';

const timed = readResults(readFileSync(fixture('results-v1.json'), 'utf8'), 'results-v1.json')[0]!;

test('with --verbose the terminal prints each row of each section, except those that repeat the launch', () => {
  const lines = printResult(timed, { isVerbose: true }).replaceAll(/ +/g, ' ').split('\n');
  const missing = sectionsOf(timed)
    .flatMap(({ rows = [] }) => rows)
    .filter(([label, value]) => !lines.includes(` ${label} ${value}`));
  expect(missing.map(([label]) => label)).toEqual(['Grid', 'Block']);
});

test('the resources are a detail only beside a time', () => {
  const detailsOf = (result = timed) =>
    sectionsOf(result).flatMap((each) => (each.isDetail ? each.title : []));
  expect(detailsOf()).toEqual(['Resources', 'Method', 'Machine']);
  expect(detailsOf({ ...timed, timing: undefined })).toEqual(['Machine']);
});
