// The command that starts a program where the GPU is.
import { parse } from 'shell-quote';

/**
 * Without these options, srun buffers the program's output, or starts the program once for each GPU. The
 * user's own options come later, and override them.
 */
const FOR_SRUN = ['--unbuffered', '--ntasks=1', '--job-name=kernel-lens'];

/** Splits a launcher command as a shell would. Undefined if it needs other shell features. */
export function launcherWords(launcher: string): string[] | undefined {
  const refuse = (): never => {
    throw new Error('It names a variable.');
  };
  try {
    const parts = parse(launcher, refuse).map((part) =>
      typeof part === 'string' ? part : 'pattern' in part ? part.pattern : refuse(),
    );
    if (parts[0] === '' || launcher.includes('\0')) return undefined;
    return parts.flatMap((word, i) =>
      i === parts.findIndex((each) => /(?:^|\/)srun$/.test(each)) ? [word, ...FOR_SRUN] : word,
    );
  } catch {
    return undefined;
  }
}
