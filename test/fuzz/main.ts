// npm run fuzz -- [seconds] [seed] [parser] [round]
import { mkdirSync, mkdtempSync, rmSync, writeFileSync } from 'node:fs';
import { tmpdir } from 'node:os';
import { join } from 'node:path';
import { main, ROOT } from '../../scripts/project';
import { loadGrammar, TARGETS } from './targets';
import { inputOf, tryInput, type Trial } from './trial';

const FAULTS = join(ROOT, 'build', 'fuzz');
const USAGE = `Usage: npm run fuzz -- [seconds] [seed] [parser] [round]
The parsers are ${Object.keys(TARGETS).join(', ')}.`;

type Tally = Record<Trial['outcome'] | 'inputs', number>;

function wholeNumber(text: string | undefined): number | undefined {
  if (text !== undefined && !/^\d+$/.test(text)) throw new Error(`${text} is not a whole number.\n${USAGE}`);
  return text === undefined ? undefined : Number(text);
}

function report(
  target: string,
  seed: number,
  round: number,
  input: Buffer,
  { outcome, detail = '' }: Trial,
): void {
  const path = join(FAULTS, `${target}-${seed}-${round}`);
  writeFileSync(path, input);
  const lines = detail.split('\n').slice(0, 4);
  console.log(`${target}, ${outcome}: ${lines.map((line) => line.slice(0, 200)).join('\n')}`);
  console.log(`  Input: ${path}\n  Again: npm run fuzz -- 0 ${seed} ${target} ${round}`);
}

main(async () => {
  const [secondsText, seedText, only, roundText] = process.argv.slice(2);
  const seconds = wholeNumber(secondsText) ?? 60;
  const seed = wholeNumber(seedText) ?? Date.now() % 1_000_000;
  const firstRound = wholeNumber(roundText) ?? 0;
  if (only !== undefined && !Object.hasOwn(TARGETS, only))
    throw new Error(`There is no parser ${only}.\n${USAGE}`);
  const targets = only === undefined ? Object.keys(TARGETS) : [only];
  console.log(`Fuzzing for ${seconds} s with seed ${seed}.`);

  await loadGrammar();
  mkdirSync(FAULTS, { recursive: true });
  const folder = mkdtempSync(join(tmpdir(), 'kernel-lens-fuzz-'));
  const tallies: Record<string, Tally> = {};
  const reported = new Set<string>();
  for (const target of targets) {
    const tally = (tallies[target] = { inputs: 0, read: 0, refused: 0, exception: 0, slow: 0 });
    const endMs = performance.now() + (1000 * seconds) / targets.length;
    do {
      const round = firstRound + tally.inputs++;
      const input = inputOf(target, seed, round);
      const trial = tryInput(target, input, folder);
      tally[trial.outcome]++;
      // Exceptions from one line are one fault.
      const place =
        trial.outcome === 'exception' ? /\n +at .*\.ts:\d+/.exec(trial.detail ?? '')?.[0] : undefined;
      if (trial.detail === undefined || (place !== undefined && reported.has(place))) continue;
      if (place !== undefined) reported.add(place);
      report(target, seed, round, input, trial);
    } while (performance.now() < endMs);
  }
  rmSync(folder, { recursive: true });
  console.table(tallies);
  return Object.values(tallies).some(({ exception, slow }) => exception + slow > 0) ? 1 : 0;
});
