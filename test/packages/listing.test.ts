// What a marketplace gets to show. The addresses are placeholders, and nothing is fetched from them.
import { createRequire } from 'node:module';
import { join } from 'node:path';
import { expect, test } from 'vitest';
import { ROOT } from '../../scripts/project';
import { packVsix, readPackageOptions } from '../../scripts/vsix';
import { read } from '../support/manual';
import { scratchFolder } from '../support/scratch';

const { folder } = scratchFolder();
const { readZip } = createRequire(join(ROOT, 'package.json'))('@vscode/vsce/out/zip') as {
  readZip: (path: string, isWanted: (name: string) => boolean) => Promise<Map<string, Buffer>>;
};

/** Gives a reader of the package's text files, whose names are in lower case. */
async function packagedWith(options: string): Promise<(name: string) => string> {
  const path = join(folder, 'listing.vsix');
  await packVsix(path, undefined, readPackageOptions(options.split(' ').filter(Boolean)).hosting);
  const files = await readZip(path, (name) => /^extension\/[^/]+$/.test(name));
  return (name) => String(files.get(`extension/${name.toLowerCase()}`));
}

const targetsIn = (text: string) => Array.from(text.matchAll(/\]\(([^)]*)\)/g), ([, target]) => target!);

test.each([
  {
    options: '--repository https://github.com/OWNER/NAME.git',
    pages: 'https://github.com/OWNER/NAME/blob/HEAD',
    pictures: 'https://github.com/OWNER/NAME/raw/HEAD',
    repository: 'https://github.com/OWNER/NAME.git',
  },
  {
    options: '--repository https://gitlab.com/OWNER/NAME/ --ref v1',
    pages: 'https://gitlab.com/OWNER/NAME/-/blob/v1',
    pictures: 'https://gitlab.com/OWNER/NAME/-/raw/v1',
    repository: 'https://gitlab.com/OWNER/NAME',
  },
  {
    options: '--base-content-url https://git.example/view/ --base-images-url https://git.example/raw',
    pages: 'https://git.example/view',
    pictures: 'https://git.example/raw',
    repository: undefined,
  },
])('with $options, every picture and link is absolute', async ({ options, pages, pictures, repository }) => {
  const packaged = await packagedWith(options);
  const absolute = (target: string) =>
    /^(?:https:|#)/.test(target) ? target : `${target.endsWith('.png') ? pictures : pages}/${target}`;
  for (const page of ['README.md', 'CHANGELOG.md'])
    expect(targetsIn(packaged(page))).toEqual(targetsIn(read(page)).map(absolute));
  expect(packaged('README.md')).toContain(`](${pictures}/docs/panel.png)`);
  expect(JSON.parse(packaged('package.json')).repository?.url).toBe(repository);
});

test('without an address, none is made up', async () => {
  const packaged = await packagedWith('');
  expect(packaged('README.md')).toBe(read('README.md'));
  expect(JSON.parse(packaged('package.json'))).not.toHaveProperty('repository');
});

test.each([
  ['--repository OWNER/NAME', /must be an https/],
  ['--repository http://github.com/OWNER/NAME', /must be an https/],
  ['--repository https://user:password@github.com/OWNER/NAME', /without credentials/],
  ['--repository https://git.example/OWNER/NAME', /--base-content-url/],
  ['--base-images-url https://git.example/raw', /--base-content-url/],
  ['--ref v1', /needs --repository/],
  ['--repo https://github.com/OWNER/NAME', /Unknown option/],
])('%s is refused', (options, message) => {
  expect(() => readPackageOptions(options.split(' '))).toThrow(message);
});
