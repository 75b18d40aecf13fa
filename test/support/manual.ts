import { readdirSync, readFileSync } from 'node:fs';
import { join } from 'node:path';
import { ROOT } from '../../scripts/project';

export const read = (file: string) => readFileSync(join(ROOT, file), 'utf8');

export const filesIn = (folder: string, ending: string) =>
  readdirSync(join(ROOT, folder))
    .filter((name) => name.endsWith(ending))
    .map((name) => `${folder}/${name}`);

export const PAGES = [
  'README.md',
  'CHANGELOG.md',
  ...filesIn('docs', '.md'),
  ...filesIn('extension/editor/walkthrough', '.md'),
];

const FENCED = /^ *(`{3,}|~{3,})(.*)\n([^]*?)^ *\1$/gm;

/** A page without its fenced blocks. */
export const proseOf = (page: string) => read(page).replace(FENCED, '');

/** Each is checked by one of the docs*.test.ts files, except `library`, which needs a GPU's test. */
type Kind =
  'kernel' | 'replay' | 'excerpt' | 'python' | 'library' | 'shell' | 'finding' | 'output' | 'diagram';

function kindOf(language: string, text: string, leadIn: string): Kind | undefined {
  if (language === 'cuda' && leadIn.includes('](../examples/')) return 'excerpt';
  if (language === 'cuda')
    return text.includes('__global__') ? 'kernel' : text.includes('>>>(captured)') ? 'replay' : 'excerpt';
  if (language === 'python')
    return /^(?:import|from) (?:cupy|numba|jax|torch\.utils\.cpp_extension)\b/m.test(text)
      ? 'library'
      : 'python';
  if (language === 'sh') return 'shell';
  if (language === 'text') return /^examples\/\S+:\d+: error: /.test(text) ? 'finding' : 'output';
  return language === '' && text.includes('-->') ? 'diagram' : undefined;
}

export const BLOCKS = PAGES.flatMap((page) => {
  const content = read(page);
  return Array.from(content.matchAll(FENCED), ({ 2: language = '', 3: text = '', index }) => {
    const before = content.slice(0, index);
    const leadIn = before.trimEnd().split('\n').at(-1)!;
    return {
      place: `${page}:${before.split('\n').length}`,
      kind: kindOf(language, text, leadIn),
      text,
      /** The paragraph that leads to it. */
      leadIn,
    };
  });
});

export const blocksOf = (kind: Kind) => BLOCKS.filter((block) => block.kind === kind);

/** The same example at sizes that the stand-ins, which work on the CPU, get through quickly. */
export const shrunk = (text: string) =>
  text
    .replace(/(?<=\b1 ?<< ?|\b2\*\*)2\d\b/g, (power) => String(Number(power) - 12))
    .replace(/pow2\(2\d, 2\d\)/g, 'pow2(10, 11)')
    .replace(/--jobs \d+/g, '--jobs 2')
    .replace(/sweep\(4096, 2048, 1024, 512\)/g, 'sweep(128)')
    .replace(/\b(?:4096|8192)\b/g, '64');
