import { formatBytes } from '../result/format';
import { maskWords } from '../result/secrets';

export function commandText(words: readonly string[]): string {
  if (words.length === 3 && words[0] === '/bin/sh' && words[1] === '-c') return words[2] ?? '';
  return words.length === 0 ? "the file's own main" : words.join(' ');
}

export function captureText(capture: {
  command: readonly string[];
  main?: string | undefined;
  number: number;
  createdAt: string;
  sizeBytes: number;
}): string {
  const { command, main, number, createdAt, sizeBytes } = capture;
  const program =
    main === undefined ? commandText(maskWords(command)) : `the main of ${main.split('/').at(-1) ?? ''}`;
  return `launch ${number} of ${program}, ${new Date(createdAt).toLocaleString()}, ${formatBytes(sizeBytes)}`;
}
