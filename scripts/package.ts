// Writes kernel-lens.vsix, with the native parts for this machine's platform, and
// kernel-lens-universal.vsix without them. With --build-only it stops before that, for `npm pack`.
// docs/contributing.md has the options for a marketplace.
import { join } from 'node:path';
import { isFile } from '../extension/engine/system/files';
import { buildAll } from './building';
import { NATIVE_FILES, needsOf } from './nativeBuild';
import { DIST, main, ROOT } from './project';
import { CONDA_REMEDY, setUpTool } from './tools';
import { isHosted, packVsix, readPackageOptions } from './vsix';

/** The glibc version that VS Code's own server needs. */
const GLIBC_MINOR = 28;

main(async () => {
  const { isBuildOnly, hosting } = readPackageOptions(process.argv.slice(2));
  setUpTool('cuda');
  setUpTool('compiler');
  await buildAll();
  const built = NATIVE_FILES.map((name) => join(DIST, name)).filter(isFile);
  const glibcMinor = Math.max(0, ...built.map((path) => needsOf(path).glibcMinor));
  if (glibcMinor > GLIBC_MINOR)
    console.error(
      `The native parts need glibc 2.${glibcMinor}. For a compiler that needs only 2.17, ${CONDA_REMEDY}.`,
    );
  if (isBuildOnly) return 0;
  const target = built.length > 0 ? `linux-${process.arch}` : undefined;
  await packVsix(join(ROOT, 'kernel-lens-universal.vsix'), undefined, hosting);
  await packVsix(join(ROOT, 'kernel-lens.vsix'), target, hosting);
  if (!isHosted(hosting))
    console.error(
      "The README's picture and links are relative, and would break in a marketplace. To publish, run `npm run package -- --repository URL`.",
    );
  return 0;
});
