// Packs the built extension into a .vsix.
import { cpSync, mkdtempSync, readFileSync, rmSync, writeFileSync } from 'node:fs';
import { tmpdir } from 'node:os';
import { basename, join } from 'node:path';
import { parseArgs } from 'node:util';
import { createVSIX } from '@vscode/vsce';
import { globSync } from 'tinyglobby';
import { NATIVE_FILES } from './nativeBuild';
import { ROOT } from './project';

/**
 * Where the project's files are published. A marketplace shows the README and the changelog away from
 * the files that they link to, so their relative links and pictures must become absolute addresses.
 */
export interface Hosting {
  /** On GitHub or GitLab, the two base addresses follow from this one. */
  readonly repository?: string | undefined;
  /** The branch, tag or commit of the repository that links lead to. */
  readonly ref?: string | undefined;
  readonly baseContentUrl?: string | undefined;
  readonly baseImagesUrl?: string | undefined;
}

const KNOWN_HOST = /^https:\/\/(?:github|gitlab)\.com\/[^/]+\/[^/]+/;

export const isHosted = ({ repository, baseContentUrl }: Hosting): boolean =>
  (repository ?? baseContentUrl) !== undefined;

/** A marketplace loads pictures only over HTTPS, and the address is published with the package. */
function checkedAddress(option: string, text: string | undefined): string | undefined {
  if (text === undefined) return undefined;
  const url = URL.canParse(text) ? new URL(text) : undefined;
  if (url?.protocol !== 'https:' || url.username || url.password || url.search || url.hash)
    throw new Error(`--${option} must be an https:// address, without credentials, a query or a fragment.`);
  return url.href.replace(/\/+$/, '');
}

/** Reads the options of `npm run package`. It throws for options that would leave a link broken. */
export function readPackageOptions(args: readonly string[]): { isBuildOnly: boolean; hosting: Hosting } {
  const text = { type: 'string' } as const;
  const { values } = parseArgs({
    args: [...args],
    options: {
      'build-only': { type: 'boolean', default: false },
      repository: text,
      ref: text,
      'base-content-url': text,
      'base-images-url': text,
    },
  });
  const [repository, baseContentUrl, baseImagesUrl] = (
    ['repository', 'base-content-url', 'base-images-url'] as const
  ).map((option) => checkedAddress(option, values[option]));
  const { ref } = values;
  if (baseContentUrl === undefined && !KNOWN_HOST.test(repository ?? '') && (repository ?? baseImagesUrl))
    throw new Error('Give a --repository on GitHub or GitLab, or give --base-content-url.');
  if (ref !== undefined && (repository === undefined || baseContentUrl !== undefined))
    throw new Error('--ref needs --repository, and does not apply to --base-content-url.');
  return { isBuildOnly: values['build-only'], hosting: { repository, ref, baseContentUrl, baseImagesUrl } };
}

/** Without a `target` platform, the package is universal and has no native parts. */
export async function packVsix(
  packagePath: string,
  target: string | undefined,
  hosting: Hosting,
): Promise<void> {
  const { repository, ref, baseContentUrl, baseImagesUrl } = hosting;
  const manifest = JSON.parse(readFileSync(join(ROOT, 'package.json'), 'utf8')) as { files: string[] };
  const folder = mkdtempSync(join(tmpdir(), 'kernel-lens-package-'));
  try {
    for (const file of globSync(manifest.files, { cwd: ROOT }))
      if (target !== undefined || !NATIVE_FILES.includes(basename(file)))
        cpSync(join(ROOT, file), join(folder, file));
    const packaged = {
      ...manifest,
      ...(repository && { repository: { type: 'git', url: repository } }),
      files: manifest.files.filter((each) => !each.startsWith('!')),
      scripts: undefined,
      devDependencies: undefined,
    };
    writeFileSync(join(folder, 'package.json'), JSON.stringify(packaged, undefined, 2));
    await createVSIX({
      cwd: folder,
      packagePath,
      dependencies: false,
      allowMissingRepository: true,
      rewriteRelativeLinks: isHosted(hosting),
      ...(target && { target }),
      ...(ref && { githubBranch: ref, gitlabBranch: ref }),
      ...(baseContentUrl && { baseContentUrl }),
      ...(baseImagesUrl && { baseImagesUrl }),
    });
  } finally {
    rmSync(folder, { recursive: true, force: true });
  }
}
