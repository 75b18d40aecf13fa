import { existsSync, readFileSync } from 'node:fs';
import { join } from 'node:path';
import { afterAll, expect, test } from 'vitest';
import { addFile, twoVectors } from '../support/python';
import { kernelNamed, standInBench } from '../support/standIn';

const bench = standInBench();
const other = standInBench({}, { KERNEL_LENS_HOME: bench.environment.KERNEL_LENS_HOME });
afterAll(() => other.dispose().then(() => bench.dispose()));

const [begun, done] = ['begun', 'done'].map((name) => JSON.stringify(join(bench.folder, name)));

test.each([
  ['waits', `[time.sleep(0.05) for _ in range(400) if not os.path.exists(${done})]`],
  ['builds something', `os.system(f'timeout 20 sh -c "until test -e {${done}}; do sleep 0.05; done"')`],
])('a set-up that %s does not keep another benchmark from the GPU', async (name, waiting) => {
  const own = (text: string) => text.replaceAll(bench.folder + '/', `${bench.folder}/${name[0]}-`);
  const lines = [own(`_ = open(${begun}, "w"); _ = ${waiting}`), twoVectors(300), 'add(x, y)'];
  const slow = bench.runPython(`import os, time\n${addFile(lines)}`);
  await expect.poll(() => existsSync(JSON.parse(own(begun!))), { timeout: 30_000 }).toBe(true);
  const { status } = await other.runText(kernelNamed('quick'), { signal: AbortSignal.timeout(10_000) });
  bench.write(JSON.parse(own(done!)), '');
  const { timing, message } = await slow;
  expect([status, timing?.medianUs], message).toEqual(['ok', expect.closeTo(20, 0)]);
});

test('a set-up gets about half of the time beside a benchmark that runs again and again', async () => {
  const working = `_ = open(${begun}, "w"); _ = [time.sleep(0.01) for _ in range(200)]; _ = open(${done}, "w")`;
  const slow = bench.runPython(`import time\n${addFile([working, twoVectors(300), 'add(x, y)'])}`);
  await expect.poll(() => existsSync(JSON.parse(begun!)), { timeout: 30_000 }).toBe(true);
  let runs = 0;
  for (; !existsSync(JSON.parse(done!)); runs++)
    await other.runText(kernelNamed('quick'), { settings: { minimumSeconds: 1 } });
  expect((await slow).status).toBe('ok');
  expect(runs).toBeLessThan(7);
});

test('two set-ups run side by side, and a measurement still gets its turn', async () => {
  const third = standInBench({}, { KERNEL_LENS_HOME: bench.environment.KERNEL_LENS_HOME });
  const path = (name: string) => join(bench.folder, name);
  // Each counts its steps for 2 s, from when both have begun.
  const setUp = (own: string, peer: string) => `import os, time
def set_up():
    open(${JSON.stringify(path(own))}, "w")
    while not os.path.exists(${JSON.stringify(path(peer))}):
        time.sleep(0.01)
    start = time.time()
    steps = sum(1 for _ in iter(lambda: time.sleep(0.01) or time.time() > start + 2, True))
    with open(${JSON.stringify(path(`${own}-steps`))}, "w") as file:
        file.write(str(steps))
    while not os.path.exists(${JSON.stringify(path('measured'))}):
        time.sleep(0.01)
${addFile(['_ = set_up()', twoVectors(300), 'add(x, y)'])}`;
  try {
    const both = Promise.all([bench.runPython(setUp('a', 'b')), other.runPython(setUp('b', 'a'))]);
    const stepsOf = (name: string) => Number(readFileSync(path(`${name}-steps`), 'utf8'));
    await expect.poll(() => stepsOf('a') * stepsOf('b'), { timeout: 60_000 }).toBeGreaterThan(0);
    const { status } = await third.runText(kernelNamed('quick'), { signal: AbortSignal.timeout(10_000) });
    bench.write('measured', '');
    expect([status, ...(await both).map((each) => each.status)]).toEqual(['ok', 'ok', 'ok']);
    // In turns, the two would have 200 steps of 10 ms between them.
    expect(stepsOf('a') + stepsOf('b')).toBeGreaterThan(260);
  } finally {
    await third.dispose();
  }
});
