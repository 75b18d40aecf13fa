// The licences of the libraries that the bundles and the native parts contain.
import { readdirSync, readFileSync } from 'node:fs';
import { join } from 'node:path';
import { ROOT } from './project';

/** These packages are included without being imported. */
const UNIMPORTED = ['node-addon-api', 'node-api-headers', 'tree-sitter-cuda'];

const HEAD = `Kernel Lens contains the libraries below. Its native parts also contain parts of GCC's libstdc++ and
libgcc, under the GCC Runtime Library Exception. It contains none of NVIDIA's libraries or tools, and loads
them from the user's machine.`;

function noticeOf(folder: string): string {
  const read = (name: string): string => readFileSync(join(ROOT, folder, name), 'utf8').trim();
  const { name, version, license } = JSON.parse(read('package.json')) as Record<string, string>;
  const files = readdirSync(join(ROOT, folder)).filter((file) => /^(?:licen[cs]e|notice)/i.test(file));
  return [`${name ?? ''} ${version ?? ''} (${license ?? ''})`, ...files.map(read)].join('\n\n');
}

/** `inputs` are the files that were bundled, relative to the project. */
export function noticesOf(inputs: readonly string[]): string {
  const folders = new Set([
    ...inputs.flatMap((path) => /^.*node_modules\/(?:@[^/]+\/)?[^/]+/.exec(path)?.[0] ?? []),
    ...UNIMPORTED.map((name) => `node_modules/${name}`),
  ]);
  return `${[HEAD, ...[...folders].sort().map(noticeOf)].join(`\n\n${'='.repeat(80)}\n\n`)}\n`;
}
