#!/usr/bin/env node
// A stand-in for compute-sanitizer. It runs the worker and listens in, but checks nothing: words in
// the kernel's name pick one of the real tool's recorded reports, moved to the kernel's last store.
import { spawn } from 'node:child_process';
import { appendFileSync, readFileSync, writeFileSync } from 'node:fs';
import { dirname, join } from 'node:path';
import process from 'node:process';
import { setTimeout } from 'node:timers/promises';
import { URL } from 'node:url';

// STAND_IN_SANITIZER makes it act as that of CUDA 12.1 (`old`), as one without --xml (`ancient`), as one under
// WSL that cannot reach the GPU (`wsl`), or as one that sees no errors (`blind`).
const acts = process.env.STAND_IN_SANITIZER;
const isOld = acts === 'old' || acts === 'ancient';
const OPTIONS = [
  ...['tool', 'save', 'log-file', 'show-backtrace', 'target-processes', 'padding'].map(
    (name) => `--${name} arg`,
  ),
  ...['report-api-errors', 'track-stream-ordered-races'].map((name) => `--${name} arg`),
  isOld ? '--kernel-regex-exclude arg' : '--kernel-name-exclude arg',
  ...(acts === 'ancient' ? [] : [isOld ? '--xml arg (=no)' : '--xml']),
];

// Both sentences are among the strings of the real tool.
const UNDER_WSL = `========= COMPUTE-SANITIZER
========= Error: Failed to initialize WDDM debugger interface. Please run EnableDebuggerInterface.bat as an administrator
========= Error: Device not supported. Please refer to the "Supported Devices" section of the sanitizer documentation
========= ERROR SUMMARY: 2 errors
`;

const args = process.argv.slice(2);
if (args[0] === '--help') {
  const lines = ['Fake sanitizer (test stand-in)', `Version ${isOld ? '2023.1' : '2026.1'}-stand-in`];
  process.stdout.write(`${[...lines, ...OPTIONS].join('\n').replaceAll('\n--', '\n  --')}\n`);
  process.exit(0);
}
const command = [...args];
while (command[0].startsWith('--')) {
  const name = command.shift();
  const known = OPTIONS.find((each) => each.split(' ')[0] === name);
  const value = known?.includes(' arg') ? command.shift() : undefined;
  if (!known || value?.startsWith('--') || command[0] === 'yes') {
    process.stderr.write(`The option ${name} is unknown, or has a wrong value.\n`);
    process.exit(255);
  }
}
const option = (name) => args[args.indexOf(name) + 1].replaceAll('%%', '%');
const recorded = (name) => readFileSync(new URL(`../fixtures/sanitizer/${name}`, import.meta.url), 'utf8');
appendFileSync(join(process.env.KERNEL_LENS_HOME, 'sanitizer-runs.txt'), `${args.join(' ')}\n`);

const placed = (xml, path, line, address) =>
  xml
    .replace(/<path>.*/, `<path>${path}</path>`)
    .replace(/<line>.*/, `<line>${line}</line>`)
    .replace(/<address>.*/, `<address>0x${address.toString(16)}</address>`);

const [program, ...rest] = command;
const worker = spawn(program, rest, { stdio: ['pipe', 'pipe', 'inherit'] });
let requests = '';
let replies = '';
process.stdin.on('data', (data) => (requests += data)).pipe(worker.stdin);
worker.stdout.on('data', async (data) => {
  replies += data;
  const isSlow = requests.includes(option('--tool') === 'racecheck' ? 'slow_to' : 'slow_to_check');
  const isHeavy = option('--tool') === 'racecheck' && requests.includes('heavy_blocks');
  // The loop of such a kernel is as long as its buffer.
  const isLong =
    option('--tool') === 'racecheck' && requests.includes('long_loop') && /"sizeBytes":\d{5}/.test(requests);
  if (
    (isSlow || isLong || (isHeavy && !requests.includes('"grid":[1,1,1]'))) &&
    String(data).includes('"buffers"')
  )
    await setTimeout(15_000);
  process.stdout.write(data);
});

worker.on('close', () => {
  const { plan } = JSON.parse(
    /"params":(\{"plan":.*"leaveEmptyUnwritten":\w+\})/.exec(requests)?.[1] ?? '{}',
  );
  // A Python call's tensors are placed after it has run, and its fault is at its first store.
  const { source, kernel } = JSON.parse(
    /"method":"runOnce","params":\{"plan":(.*?)\}\}Content/s.exec(requests)?.[1] ?? '{}',
  );
  const isFaulty =
    !['wsl', 'blind'].includes(acts) &&
    /past_end|faults|dangles/.test(plan?.symbol ?? kernel?.name) &&
    option('--tool') === 'memcheck';
  const isRacy = /races/.test(plan?.symbol) && option('--tool') === 'racecheck';
  let xml = recorded(isFaulty ? 'memcheck-write.xml' : isRacy ? 'racecheck.xml' : 'memcheck-clean.xml');
  if (isFaulty && kernel) {
    const buffers = replies.match(/\{"name": "[^"]*", "address".*?\}/g).map((text) => JSON.parse(text));
    const dangling = /dangles/.test(kernel.name) && buffers.find(({ freed }) => freed === 'given');
    const { address, sizeBytes } = dangling ? { ...dangling, sizeBytes: 0 } : buffers[0];
    const line = source.text
      .split('\n')
      .findIndex((text, i) => i >= kernel.line && text.includes('tl.store'));
    xml = placed(xml, source.file, line + 1, BigInt(address) + BigInt(sizeBytes));
  } else if (isFaulty) {
    const { ptx } = JSON.parse(readFileSync(join(dirname(plan.binaryPath), 'record.json'), 'utf8'));
    const code = ptx.slice(ptx.lastIndexOf(`.entry ${plan.symbol}(`)).split('\n}')[0];
    const [, file, line] = [
      ...code.slice(0, code.lastIndexOf('st.global')).matchAll(/\.loc\s+(\d+) (\d+)/g),
    ].at(-1);
    const end =
      BigInt(JSON.parse(/"addresses":(\[.*?\])/.exec(replies)[1]).at(-1)) +
      BigInt(plan.allocations.at(-1).sizeBytes);
    xml = placed(xml, new RegExp(`\\.file\\s+${file} "(.*?)"`).exec(ptx)[1], line, end);
  }
  writeFileSync(option('--save'), xml);
  const log = /no_summary/.test(plan?.symbol)
    ? 'no-cuda-call.txt'
    : isFaulty
      ? 'memcheck-write.txt'
      : 'memcheck-clean.txt';
  writeFileSync(option('--log-file'), acts === 'wsl' ? UNDER_WSL : recorded(log));
  process.exit(0);
});
