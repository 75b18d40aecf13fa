import { spawn, spawnSync } from 'node:child_process';
import { once } from 'node:events';
import { join } from 'node:path';
import { DIST } from '../../scripts/project';
import type { Bench } from './bench';
import { STAND_IN_SETTINGS } from './standIn';

const { toolkitPath, sanitizerPath, pythonPath } = STAND_IN_SETTINGS;
const TOOLS = [
  ...(toolkitPath ? ['--toolkit', toolkitPath] : []),
  ...(pythonPath ? ['--python', pythonPath] : []),
  ...['--sanitizer', sanitizerPath],
];

interface Options {
  environment?: NodeJS.ProcessEnv;
  folder?: string;
  /** A shell's command line, in which `"$@"` is the program. */
  within?: string;
}

type Place = Pick<Bench, 'folder' | 'environment'>;

function commandOf(bench: Place, [name = '', ...args]: string[], options: Options) {
  const tools = /^(?:list|trace|compare)$/.test(name) ? [] : TOOLS;
  const words = [process.execPath, join(DIST, 'cli.js'), name, ...tools, ...args];
  return [
    'bash',
    ['-c', options.within ?? 'exec "$@"', 'bash', ...words],
    { cwd: options.folder ?? bench.folder, env: { ...bench.environment, ...options.environment } },
  ] as [string, string[], { cwd: string; env: NodeJS.ProcessEnv }];
}

/** Runs the built command with the stand-ins' tools, in the bench's folder and with its cache. */
export function runCli(bench: Place, args: string[], options: Options = {}) {
  const [program, words, place] = commandOf(bench, args, options);
  const { status, stdout, stderr } = spawnSync(program, words, {
    ...place,
    encoding: 'utf8',
    maxBuffer: 1 << 28,
  });
  return { status, stdout, stderr, json: args.includes('--json') && stdout ? JSON.parse(stdout) : undefined };
}

/** The same, without waiting for it. */
export function startCli(bench: Bench, args: string[], options: Options = {}) {
  const child = spawn(...commandOf(bench, args, options));
  const said = { stdout: '', stderr: '' };
  child.stdout.on('data', (data) => (said.stdout += data));
  child.stderr.on('data', (data) => (said.stderr += data));
  return { child, said, ended: once(child, 'close').then(([status]) => ({ status, ...said })) };
}
