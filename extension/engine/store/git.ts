// Asks git about a source file's repository. It changes nothing there.
import { execFile } from 'node:child_process';
import { existsSync } from 'node:fs';
import { dirname, join } from 'node:path';
import { cancelled, Failure } from '../../core/result/failure';
import { findOnPath, type Environment } from '../system/environment';
import { decodeText, realPathOf } from '../system/files';

const TIMEOUT_MS = 30_000;
const MAX_OUTPUT_BYTES = 256 << 20;
const SUBMODULE = '160000';
/** The exit status of `git grep` when nothing matches. */
const NOTHING_FOUND = 1;

export interface Change {
  /** The file's mode and its object's name at the commit. */
  readonly mode: string;
  readonly name: string;
  readonly status: string;
  /** The file's real path. */
  readonly path: string;
  /** The repository or submodule that has the file's old text. */
  readonly repository: Repository;
}

export const isOrdinaryFile = ({ mode }: Change): boolean => mode.startsWith('100');

/** In a submodule that is not checked out, git would answer for the repository around it. */
export const isCheckedOut = (submodule: string): boolean => existsSync(join(submodule, '.git'));

/** Gives each file's text at the commit, by path. A link's text is its target. */
export async function textsOf(changes: readonly Change[]): Promise<Map<string, string>> {
  const texts = new Map<string, string>();
  for (const repository of new Set(changes.map((change) => change.repository))) {
    const own = changes.filter((change) => change.repository === repository);
    for (const [path, text] of await repository.read(own)) texts.set(path, text);
  }
  return texts;
}

/** The repository that holds a folder. */
export class Repository {
  private listed: ReturnType<Repository['parts']> | undefined;

  constructor(
    private readonly folder: string,
    private readonly environment: Environment,
    private readonly signal?: AbortSignal,
  ) {}

  static holding(file: string, environment: Environment, signal?: AbortSignal): Repository {
    return new Repository(dirname(realPathOf(file)), environment, signal);
  }

  private git(args: readonly string[], input = '', harmlessStatus = 0): Promise<Buffer> {
    const { folder, environment, signal } = this;
    const [git] = findOnPath('git', environment);
    return new Promise((done, fail) => {
      if (git === undefined)
        throw new Failure('machine', 'git was not found.', 'Install it, and put it on PATH.');
      const options = {
        cwd: folder,
        env: { ...environment, GIT_OPTIONAL_LOCKS: '0', GIT_TERMINAL_PROMPT: '0' },
        encoding: 'buffer' as const,
        timeout: TIMEOUT_MS,
        maxBuffer: MAX_OUTPUT_BYTES,
        signal,
      };
      const child = execFile(git, args, options, (error, output, said) => {
        if (!error || error.code === harmlessStatus) return done(output);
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

  /** Git's output as text, without its last line end. */
  private async text(args: readonly string[], input?: string, harmlessStatus?: number): Promise<string> {
    return (await this.git(args, input, harmlessStatus)).toString().replace(/\n$/, '');
  }

  async commitOf(revision: string): Promise<string> {
    const unknown = new Failure(
      'input',
      `The repository has no revision ${revision}.`,
      'Give a branch, a tag or a commit, such as HEAD~1.',
    );
    if (/^-|[\0\n]/.test(revision)) throw unknown;
    const answer = await this.text(['cat-file', '--batch-check'], `${revision}^{commit}\n`);
    const commit = /^([\da-f]+) commit /.exec(answer)?.[1];
    if (commit === undefined) throw unknown;
    return commit;
  }

  /** The latest commits that changed the file. */
  async log(file: string, count: number): Promise<{ commit: string; summary: string; age: string }[]> {
    const options = [`-${count}`, '--no-show-signature', '--format=%h%x09%cr%x09%s'];
    const lines = (await this.text(['--literal-pathspecs', 'log', ...options, '--', realPathOf(file)])).split(
      '\n',
    );
    return lines.filter(Boolean).map((line) => {
      const [commit = '', age = '', ...summary] = line.split('\t');
      return { commit, age, summary: summary.join(' ') };
    });
  }

  /** Gives the real path of the repository's top folder. */
  top(): Promise<string> {
    return this.text(['rev-parse', '--show-toplevel']);
  }

  /** Gives the repository of `folder` if this is one of its submodules, and otherwise this one. */
  async seenFrom(folder: string): Promise<Repository> {
    const wanted = await this.at(folder)
      .top()
      .catch(() => undefined);
    for (let top = await this.top(); wanted !== undefined && top.startsWith(`${wanted}/`);) {
      top = await this.at(top).text(['rev-parse', '--show-superproject-working-tree']);
      if (top === wanted) return this.at(top);
    }
    return this;
  }

  private at(folder: string): Repository {
    return new Repository(folder, this.environment, this.signal);
  }

  /** Includes changes inside submodules. `unknown` has the changed submodules whose old commit is missing. */
  async changesSince(commit: string): Promise<{ changes: Change[]; unknown: string[] }> {
    const top = await this.top();
    const options = [
      '--raw',
      '-z',
      '--no-renames',
      '--no-abbrev',
      '--no-ext-diff',
      '--ignore-submodules=untracked',
    ];
    const raw = await this.text(['-c', 'diff.relative=false', 'diff', ...options, commit, '--']);
    const own = Array.from(
      raw.matchAll(/:(\d+) \d+ ([\da-f]+) [\da-f]+ ([A-Z])\0([^\0]+)\0/g),
      ([, mode = '', name = '', status = '', path = '']) => ({
        mode,
        name,
        status,
        path: join(top, path),
        repository: this,
      }),
    );
    const parts = [];
    for (const { name, path } of own.filter(({ mode }) => mode === SUBMODULE)) {
      const unknown = { changes: [], unknown: [path] };
      parts.push(
        isCheckedOut(path)
          ? await this.at(path)
              .changesSince(name)
              .catch(() => unknown)
          : unknown,
      );
    }
    return {
      changes: [...own, ...parts.flatMap(({ changes }) => changes)],
      unknown: parts.flatMap(({ unknown }) => unknown),
    };
  }

  /** Lists the repository and its checked-out submodules, each with the real paths of its files. */
  private parts(): Promise<{ repository: Repository; top: string; files: string[] }[]> {
    return (this.listed ??= this.top().then(async (top) => {
      const repository = this.at(top);
      const listed = await repository.text(['ls-files', '-z', '--stage']);
      const entries = Array.from(listed.matchAll(/(\d+) [^\t]*\t([^\0]+)\0/g), ([, mode, path = '']) => ({
        mode,
        path: join(top, path),
      }));
      const parts = [{ repository, top, files: entries.map(({ path }) => path) }];
      for (const { mode, path } of entries)
        if (mode === SUBMODULE && isCheckedOut(path)) parts.push(...(await this.at(path).parts()));
      return parts;
    }));
  }

  /** Gives real paths, and includes the files of submodules. */
  async trackedFiles(): Promise<string[]> {
    return (await this.parts()).flatMap(({ files }) => files);
  }

  /** Gives those of these real paths that git does not track. They may lie outside the checkout. */
  async untrackedOf(paths: readonly string[]): Promise<string[]> {
    const tracked = new Set(paths.length > 0 ? await this.trackedFiles() : []);
    return paths.filter((path) => !tracked.has(path));
  }

  /** The tracked text files that hold one of these words. */
  async filesWith(words: readonly string[]): Promise<string[]> {
    const found: string[] = [];
    for (const { repository, top } of await this.parts()) {
      const options = ['-l', '-z', '-I', '-F', '--no-color', '--no-recurse-submodules', '-f', '-'];
      const listed = await repository.text(['grep', ...options], `${words.join('\n')}\n`, NOTHING_FOUND);
      for (const path of listed.split('\0')) if (path) found.push(join(top, path));
    }
    return found;
  }

  async read(wanted: readonly Change[]): Promise<Map<string, string>> {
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
    return texts;
  }
}
