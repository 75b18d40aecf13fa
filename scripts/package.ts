// Writes kernel-lens.vsix, with the native parts for this machine's platform, and
// kernel-lens-universal.vsix without them. With --build-only it stops before that, for `npm pack`.
import { cpSync, readFileSync, rmSync, writeFileSync } from 'node:fs';
import { basename, join } from 'node:path';
import { createVSIX } from '@vscode/vsce';
import { globSync } from 'tinyglobby';
import { isFile } from '../extension/engine/system/files';
import { buildAll } from './building';
import { NATIVE_FILES, needsOf } from './nativeBuild';
import { DIST, main, ROOT } from './project';
import { CONDA_REMEDY, setUpTool } from './tools';

/** That of VS Code's own server. */
const GLIBC_MINOR = 28;

async function pack(name: string, target: string | undefined): Promise<void> {
  const folder = join(ROOT, 'build/package');
  const manifest = JSON.parse(readFileSync(join(ROOT, 'package.json'), 'utf8')) as { files: string[] };
  rmSync(folder, { recursive: true, force: true });
  for (const file of globSync(manifest.files, { cwd: ROOT }))
    if (target !== undefined || !NATIVE_FILES.includes(basename(file)))
      cpSync(join(ROOT, file), join(folder, file));
  writeFileSync(
    join(folder, 'package.json'),
    JSON.stringify(
      {
        ...manifest,
        files: manifest.files.filter((each) => !each.startsWith('!')),
        scripts: undefined,
        devDependencies: undefined,
      },
      undefined,
      2,
    ),
  );
  await createVSIX({
    ...{ cwd: folder, packagePath: join(ROOT, name), ...(target && { target }) },
    ...{ dependencies: false, allowMissingRepository: true, rewriteRelativeLinks: false },
  });
}

main(async () => {
  setUpTool('cuda');
  setUpTool('compiler');
  await buildAll();
  const built = NATIVE_FILES.map((name) => join(DIST, name)).filter(isFile);
  const glibcMinor = Math.max(0, ...built.map((path) => needsOf(path).glibcMinor));
  if (glibcMinor > GLIBC_MINOR)
    console.error(
      `The native parts need glibc 2.${glibcMinor}. For a compiler that needs only 2.17, ${CONDA_REMEDY}.`,
    );
  if (process.argv.includes('--build-only')) return 0;
  await pack('kernel-lens-universal.vsix', undefined);
  await pack('kernel-lens.vsix', built.length > 0 ? `linux-${process.arch}` : undefined);
  return 0;
});
