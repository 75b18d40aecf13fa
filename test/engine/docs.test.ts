import { join } from 'node:path';
import { afterAll, expect, test } from 'vitest';
import { printResult } from '../../extension/cli/resultText';
import { benchmarksIn, readSource } from '../../extension/engine';
import { ROOT } from '../../scripts/project';
import { programLaunching, symbolOf } from '../support/capturable';
import { buildProgram } from '../support/driverProgram';
import { blocksOf, filesIn, read } from '../support/manual';
import { standInBench } from '../support/standIn';

const bench = standInBench({ arch: 'sm_90a' });
afterAll(() => bench.dispose());

const sources = [
  ...blocksOf('kernel'),
  ...filesIn('examples', '.cu').map((file) => ({ place: file, text: read(file) })),
];

test.each(sources)(
  'each kernel and case of $place compiles and has a launch, without warnings',
  async ({ text }) => {
    const file = bench.write('example.cu', text);
    const benchmarks = benchmarksIn(readSource(file));
    expect(benchmarks).not.toEqual([]);
    for (const nth of benchmarks.keys()) {
      const { problem, diagnostics, warnings, launch } = await bench.run(file, { nth, inspectOnly: true });
      expect([problem, diagnostics, warnings, launch?.origin]).toEqual([undefined, [], [], 'annotation']);
    }
  },
);

test.each(blocksOf('replay'))('the annotation at $place replays a capture', async ({ text }) => {
  const kernel = /(\w+)<<</.exec(text)![1]!;
  const program = programLaunching(kernel);
  const file = bench.write('replayed.cu', program);
  const words = [buildProgram(bench), symbolOf(kernel)];
  await bench.run(file, { kernel, command: { words, folder: bench.folder, launch: 1 } });
  const annotated = program.replace(`__global__ void ${kernel}`, `${text}$&`);
  const result = await bench.run(file, { kernel, unsaved: { [file]: annotated } });
  expect(result, result.message).toMatchObject({
    status: 'ok',
    diagnostics: [],
    launch: { origin: 'captured' },
    output: { verdict: 'match' },
  });
  // The program's own grid is 8 blocks.
  expect(result.launch?.grid).not.toEqual([8, 1, 1]);
});

/** The stand-in sanitizer names the thread of its recording. */
const anyThread = (text: string) => text.replace(/\(\d+, \d+, \d+\)/g, '(x, y, z)');

test.each(blocksOf('finding'))('the finding at $place is what the command prints', async ({ text }) => {
  const example = text.slice(0, text.indexOf(':'));
  // The stand-in sanitizer goes by the kernel's name, and takes the line and the buffer from its code.
  const kernel = readSource(join(ROOT, example)).kernels[0]!.name;
  const file = bench.write(example, read(example).replaceAll(kernel, `${kernel}_past_end`));
  const printed = printResult(await bench.run(file, { settings: { memcheck: true } }));
  expect(anyThread(printed)).toContain(anyThread(text));
});
