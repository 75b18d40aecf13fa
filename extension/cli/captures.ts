import { resolve } from 'node:path';
import { captureText } from '../core/capture/wording';
import { writeDocument } from '../core/result/document';
import { Failure } from '../core/result/failure';
import { formatBytes, plural } from '../core/result/format';
import { maskWords } from '../core/result/secrets';
import { Captures } from '../engine';
import { print } from './output';
import { shortPath, table } from './printing';

export interface CapturesOptions {
  readonly json?: boolean;
  readonly kernel?: readonly string[];
  readonly delete?: boolean;
  readonly all?: boolean;
}

/** Lists or deletes the captures of some files, or of all. */
export function manageCaptures(paths: readonly string[], options: CapturesOptions): number {
  const { kernel: kernels = [] } = options;
  const isAll = paths.length === 0 && kernels.length === 0;
  if (options.delete && isAll && !options.all)
    throw new Failure('input', 'Say which captures to delete.', 'Give a file, a folder, --kernel or --all.');
  const store = new Captures(process.env);
  const chosen = store.list().filter(({ capture }) => {
    const isUnder = (path: string): boolean =>
      `${capture?.file ?? ''}/`.startsWith(`${resolve(path)}/`.replace('//', '/'));
    const isNamed = (name: string): boolean => `::${capture?.kernel ?? ''}`.endsWith(`::${name}`);
    return (paths.length === 0 || paths.some(isUnder)) && (kernels.length === 0 || kernels.some(isNamed));
  });
  if (options.delete) for (const stored of chosen) store.delete(stored);

  const captures = chosen.map(({ capture, folder, sizeBytes }) => {
    const { kernel, file, command, main, number, createdAt } = capture ?? {};
    return {
      kernel,
      file,
      command: command && maskWords(command),
      main,
      number,
      createdAt,
      sizeBytes,
      folder,
    };
  });
  const rows = chosen.map(({ capture, folder, isNewer }) =>
    capture
      ? [capture.kernel, shortPath(capture.file), captureText(capture)]
      : [isNewer ? '(of a newer release)' : '(damaged)', folder],
  );
  const total = `${plural(chosen.length, 'capture')}, ${formatBytes(chosen.reduce((sum, each) => sum + each.sizeBytes, 0))}`;
  print(
    options.json
      ? writeDocument({ captures })
      : `${table(rows)}${options.delete ? `Deleted ${total}` : total}.\n`,
  );
  return 0;
}
