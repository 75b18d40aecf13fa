// Asks git about a source file's repository. It changes nothing there.
import { execFile } from 'node:child_process';
import { realpathSync } from 'node:fs';
import { basename, dirname, join, resolve } from 'node:path';
import { cancelled, Failure } from '../core/result/failure';
import { decodeText } from './files';
import { findOnPath, type Environment } from './toolchain';

const TIMEOUT_MS = 30_000;
const MAX_OUTPUT_BYTES = 256 << 20;
const SUBMODULE = '160000';

const ABSENT = '000000';

/** What it takes to see the checkout as a commit has it. */
export interface Snapshot {
  /** By path. A file that is not here is as the disk has it. */
  readonly texts: Map<string, string>;
  /** The files on the disk that the commit does not have: those that git has now, and the others. */
  readonly added: string[];
  readonly untracked: string[];
  /** Those that have changed since. */
  readonly submodules: string[];
}

/** The repository that holds a file. */
export class Repository {
  constructor(
    private readonly file: string,
    private readonly environment: Environment,
    private readonly signal?: AbortSignal,
  ) {}

  private git(args: readonly string[], input = ''): Promise<Buffer> {
    const { file, environment, signal } = this;
    const [git] = findOnPath('git', environment);
    return new Promise((done, fail) => {
      if (git === undefined)
        throw new Failure('machine', 'git was not found.', 'Install it, and put it on PATH.');
      const options = {
        cwd: dirname(file),
        env: { ...environment, GIT_OPTIONAL_LOCKS: '0', GIT_TERMINAL_PROMPT: '0' },
        encoding: 'buffer' as const,
        timeout: TIMEOUT_MS,
        maxBuffer: MAX_OUTPUT_BYTES,
        signal,
      };
      const child = execFile(git, args, options, (error, output, said) => {
        if (!error) return done(output);
        const reason = (said.toString() || error.message).replace(/^fatal: |\.?\n.*/gs, '');
        fail(
          signal?.aborted
            ? cancelled()
            : new Failure(
                'input',
                `git says: ${reason}.`,
                'Choose a revision of the repository that holds the file.',
              ),
        );
      });
      child.stdin?.on('error', () => undefined).end(input);
    });
  }

  async commitOf(revision: string): Promise<string> {
    const unknown = new Failure(
      'input',
      `The repository has no revision ${revision}.`,
      'Give a branch, a tag or a commit, such as HEAD~1.',
    );
    if (/^-|[\0\n]/.test(revision)) throw unknown;
    const answer = await this.git(['cat-file', '--batch-check'], `${revision}^{commit}\n`);
    const commit = /^([\da-f]+) commit /.exec(answer.toString())?.[1];
    if (commit === undefined) throw unknown;
    return commit;
  }

  /** The latest commits that changed the file. */
  async log(count: number): Promise<{ commit: string; subject: string; age: string }[]> {
    const args = [
      '--literal-pathspecs',
      'log',
      `-${count}`,
      '--no-show-signature',
      '--format=%h%x09%cr%x09%s',
    ];
    const lines = (await this.git([...args, '--', this.file])).toString().split('\n');
    return lines.filter(Boolean).map((line) => {
      const [commit = '', age = '', ...subject] = line.split('\t');
      return { commit, age, subject: subject.join(' ') };
    });
  }

  /** It has the file, and every wanted one that has changed since. Of those `used` now, it knows the untracked. */
  async snapshotAt(
    commit: string,
    isWanted: (path: string) => boolean,
    used: readonly string[],
  ): Promise<Snapshot> {
    const [top = '', up = '', prefix = ''] = (
      await this.git(['rev-parse', '--show-toplevel', '--show-cdup', '--show-prefix'])
    )
      .toString()
      .split('\n');
    // As the user spells it, unless a link makes that another folder.
    const spelled = resolve(dirname(this.file), up);
    const root = realpathSync(spelled) === top ? spelled : top;
    const raw = await this.git([
      '-c',
      'diff.relative=false',
      'diff',
      '--raw',
      '-z',
      '--no-renames',
      '--no-abbrev',
      '--no-ext-diff',
      commit,
      '--',
    ]);
    const changed = Array.from(
      raw.toString().matchAll(/:(\d+) \d+ ([\da-f]+) [\da-f]+ ([A-Z])\0([^\0]+)\0/g),
      ([, mode = '', name = '', status, path = '']) => ({ mode, name, status, path: join(root, path) }),
    );
    const wanted = [
      ...changed.filter(({ mode, path }) => mode.startsWith('100') && isWanted(path)),
      { name: `${commit}:${prefix}${this.file.split('/').at(-1) ?? ''}`, path: this.file },
    ];
    const blobs = await this.git(['cat-file', '--batch'], wanted.map(({ name }) => `${name}\n`).join(''));
    const texts = new Map<string, string>();
    let at = 0;
    for (const { path } of wanted) {
      const start = blobs.indexOf('\n', at) + 1;
      const size = /^[\da-f]+ blob (\d+)\n$/.exec(blobs.toString('utf8', at, start))?.[1];
      if (size === undefined)
        throw new Failure('input', `That revision does not have ${path}.`, 'Choose one that does.');
      texts.set(path, decodeText(blobs.subarray(start, start + Number(size))));
      at = start + Number(size) + 1;
    }
    const inside = [this.file, ...used.filter((path) => path.startsWith(`${root}/`))];
    const others = await this.git([
      '--literal-pathspecs',
      'ls-files',
      '-z',
      '--others',
      '--full-name',
      '--',
      ...inside,
    ]);
    const untracked = others
      .toString()
      .split('\0')
      .filter(Boolean)
      .map((path) => join(root, path));
    const withMode = (wantedMode: string): string[] =>
      changed.flatMap(({ mode, path }) => (mode === wantedMode ? path : []));
    const added = withMode(ABSENT);
    // A file that has moved is found in its new place, so that gets its old text.
    for (const path of [...added, ...untracked]) {
      const [moved, another] = changed.filter(
        (old) => old.status === 'D' && basename(old.path) === basename(path),
      );
      const text = moved && !another ? texts.get(moved.path) : undefined;
      if (text !== undefined) texts.set(path, text);
    }
    const isForeign = (path: string): boolean => !texts.has(path);
    return {
      texts,
      added: added.filter(isForeign),
      untracked: untracked.filter(isForeign),
      submodules: withMode(SUBMODULE),
    };
  }
}
