#!/usr/bin/env node
// A stand-in for Nsight Compute. It runs the worker but counts nothing: its report is that of one of
// the recordings in test/fixtures/ncu, moved to the instructions of the binary that was launched.
import { execFileSync, spawn } from 'node:child_process';
import { appendFileSync, readFileSync, writeFileSync } from 'node:fs';
import { join } from 'node:path';
import process from 'node:process';
import { URL } from 'node:url';

const args = process.argv.slice(2);
const option = (name) => args[args.indexOf(name) + 1].replaceAll('%%', '%');
const recorded = (name) => readFileSync(new URL(`../fixtures/ncu/${name}`, import.meta.url), 'utf8');
const opcodeOf = (text) => /(?:@\S+\s+)?([A-Z]\w+)/.exec(text)[1];

/** Each instruction takes the counts of the next recorded one with its opcode. */
function sourcePage(name, binaryPath, symbol) {
  const [title, header, ...rows] = recorded(`${name}.source.csv`).trim().split('\n');
  const nvdisasm = new URL('../../.tools/cuda/bin/nvdisasm', import.meta.url).pathname;
  const sections = execFileSync(nvdisasm, ['-c', binaryPath], { encoding: 'utf8' }).split(/^\/\/-{5,} /m);
  const code = sections.find((section) => section.startsWith(`.text.${symbol}`));
  const moved = Array.from(code.matchAll(/\/\*([\da-f]+)\*\/\s+(.*?)\s*;/g), ([, offset, text]) => {
    const index = rows.findIndex((row) => opcodeOf(row.split('","')[1]) === opcodeOf(text));
    const counts = index < 0 ? ['0"'] : rows.splice(index, 1)[0].split('","').slice(2);
    return [`"0x7f00${offset}`, text, ...counts].join('","');
  });
  return [title, header, ...moved].join('\n');
}

function profile() {
  appendFileSync(join(process.env.KERNEL_LENS_HOME, 'ncu-runs.txt'), `${args.join(' ')}\n`);
  const [program, ...rest] = args.slice(args.slice(0, -1).findLastIndex((word) => !word.startsWith('-')));
  const worker = spawn(program, rest, { stdio: ['pipe', 'inherit', 'inherit'] });
  // The worker then gets no request, and the profile goes on until it is cancelled.
  if (option('--kernel-name').includes('slow_to_profile')) return;
  let requests = '';
  process.stdin.on('data', (data) => (requests += data)).pipe(worker.stdin);
  worker.on('close', () => {
    const symbol = option('--kernel-name');
    const error = process.env.STAND_IN_NCU_SAYS;
    writeFileSync(option('--log-file'), `==PROF== Connected to process 1\n${error ?? ''}\n`);
    if (error !== undefined) process.exit(1);
    const name = /strided|gather/.test(symbol) ? 'strided' : /ILi0/.test(symbol) ? 'conflicts' : 'padded';
    const binaryPath = /"binaryPath":"(.*?)"/.exec(requests)?.[1];
    const source = binaryPath ? sourcePage(name, binaryPath, symbol) : recorded(`${name}.source.csv`);
    writeFileSync(option('--export'), JSON.stringify({ raw: recorded(`${name}.raw.csv`), source }));
    process.exit(0);
  });
}

if (args[0] === '--version') process.stdout.write('Fake profiler (test stand-in)\nVersion 0.0-stand-in\n');
else if (args[0] === '--help') process.stdout.write('  --pipeline-boost-state arg (=stable)\n');
else if (args.includes('--import'))
  process.stdout.write(JSON.parse(readFileSync(option('--import'), 'utf8'))[option('--page')]);
else profile();
