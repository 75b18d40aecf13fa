// The command that starts a program where the GPU is.
import { parse } from 'shell-quote';

/** Without them, srun holds back what the program prints, or starts it once for each GPU. The user's own come later, and win. */
const FOR_SRUN = ['--unbuffered', '--ntasks=1', '--job-name=kernel-lens'];

/** Split as a shell would split it. Undefined if it needs more of a shell than that. */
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
