import { existsSync } from 'node:fs';
import { dirname, join } from 'node:path';
import { globSync } from 'tinyglobby';
import { expect, test } from 'vitest';
import { SETTING_NAMES } from '../../extension/core/settings';
import { scripts } from '../../package.json';
import { ROOT } from '../../scripts/project';
import { BLOCKS, blocksOf, filesIn, PAGES, proseOf, read } from '../support/manual';

const matches = (text: string, pattern: RegExp) => Array.from(text.matchAll(pattern), ([, found]) => found!);

/** As GitHub makes them: a heading that repeats gets a number. */
function anchorsOf(page: string): string[] {
  const slugs = matches(proseOf(page), /^#+ (.*)/gm).map((heading) =>
    heading
      .toLowerCase()
      .replace(/[^\p{L}\p{N} _-]/gu, '')
      .replaceAll(' ', '-'),
  );
  return slugs.map((slug, i) => {
    const earlier = slugs.slice(0, i).filter((other) => other === slug).length;
    return earlier === 0 ? slug : `${slug}-${earlier}`;
  });
}

test('every fenced block is of a kind that a test checks', () => {
  expect(BLOCKS.filter(({ kind }) => kind === undefined).map(({ place }) => place)).toEqual([]);
  expect(PAGES.filter((page) => /```|~~~/.test(proseOf(page)))).toEqual([]);
});

test.each(PAGES)('every relative link and anchor of %s resolves', (page) => {
  const links = matches(proseOf(page).replace(/`[^`\n]*`/g, ''), /\]\((?!https?:)([^)]*)\)/g);
  const broken = links.filter((link) => {
    const [path, anchor] = link.split('#');
    const target = path ? join(dirname(page), path) : page;
    return !existsSync(join(ROOT, target)) || (anchor !== undefined && !anchorsOf(target).includes(anchor));
  });
  expect(broken).toEqual([]);
});

test('every npm script that the manual names exists', () => {
  const named = PAGES.flatMap((page) => matches(read(page), /\bnpm (?:run |(?=start|test))([\w:-]+)/g));
  expect(named).toContain('test:gpu');
  expect(named.filter((name) => !Object.hasOwn(scripts, name))).toEqual([]);
});

test.each(blocksOf('excerpt'))(
  'the excerpt at $place is in the example that it cites',
  ({ text, leadIn }) => {
    const [cited] = matches(leadIn, /\]\(\.\.\/(examples\/[^)]+)\)/g);
    expect(cited, 'A fragment needs a link to the example that it is from.').toBeDefined();
    expect(read(cited!)).toContain(text);
  },
);

test.each(blocksOf('diagram'))('the types in the diagram at $place exist in the source', ({ text }) => {
  const exported = globSync('extension/{core,engine}/**/*.ts', { cwd: ROOT }).flatMap((file) =>
    matches(read(file), /^export (?:type|interface|class) (\w+)/gm),
  );
  const named = matches(text, /\b([A-Z]\w+)/g);
  expect(named).not.toEqual([]);
  expect(named.filter((name) => !exported.includes(name))).toEqual([]);
});

test('the manual lists every setting', () => {
  expect(SETTING_NAMES.filter((name) => !read('docs/setup.md').includes(`| \`${name}\``))).toEqual([]);
});

test('every message on the troubleshooting page is in the source', () => {
  // A template's backticks are escaped, and the parts that vary are left out of the quotation.
  const sources = globSync('extension/**/*.{ts,py}', { cwd: ROOT }).map((file) =>
    read(file).replaceAll('\\`', '`'),
  );
  const rows = matches(read('docs/troubleshooting.md'), /^\| (?!Message|-)(.*?) +\|/gm);
  const isInSource = (row: string): boolean => {
    const parts = /^"(.*)"$/.exec(row)?.[1]?.split('…');
    return sources.some((source) => parts?.every((part) => source.includes(part.trim())));
  };
  expect(rows).toContain('"No CUDA compiler was found."');
  expect(rows.filter((row) => !isInSource(row))).toEqual([]);
});

test('every path of the repository that the manual names exists', () => {
  const named = PAGES.flatMap((page) =>
    matches(read(page), /`((?:extension|examples|native|scripts|test|webview)\/[\w./-]*)`/g),
  );
  expect(named).not.toEqual([]);
  expect(named.filter((path) => !existsSync(join(ROOT, path)))).toEqual([]);
});

test("the README's table lists every page", () => {
  const listed = matches(read('README.md'), /^\| \[.*?\]\((.*?)\)/gm);
  expect(filesIn('docs', '.md').filter((page) => !listed.includes(page))).toEqual([]);
});

test('the tutorial quotes only the commands and the output that were recorded on a GPU', () => {
  const tutorial = read('docs/tutorial.md');
  const quoted = [
    ...matches(tutorial, /^(kernel-lens \w+ .*\n)/gm),
    ...matches(tutorial, /^> (.*)/gm),
    ...blocksOf('output').flatMap(({ text }) => text.split('\n')),
  ];
  const recorded = read('test/fixtures/tutorial-output.txt');
  expect(quoted).not.toEqual([]);
  expect(quoted.filter((line) => !recorded.includes(line))).toEqual([]);
});
