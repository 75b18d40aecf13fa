// The lines that end a printed result: its errors, findings and warnings, and the ways to get a launch.
import { wordOffer, type Offer, type ProgramOffer } from '../core/capture/offers';
import { isWrong } from '../core/result/output';
import { checksOf, diagnosticsOf, type Result } from '../core/result/result';
import { shortInstances } from '../core/result/shortTypes';
import { comparedText } from '../core/result/wording';
import { printDiagnostic, shortPath } from './printing';

const MAX_BRIEF_INSTANCES = 8;

/** A word as a shell takes it. */
const shellWord = (word: string): string =>
  /^[\w@%+:,./-]+$/.test(word) ? word : `'${word.replaceAll("'", `'\\''`)}'`;

/** A path that begins with a dash, or a program's without a folder, would be taken for something else. */
const pathWord = (path: string, isProgram = false): string =>
  shortPath(path).replace(isProgram ? /^(?!\/)/ : /^(?=-)/, './');

function offerWords(offer: ProgramOffer): string[] {
  switch (offer.kind) {
    case 'last-command':
      return ['--last-command'];
    case 'main':
      return ['--main', pathWord(offer.file)];
    case 'executable':
      return ['--', pathWord(offer.file, true)];
    case 'python':
    case 'caller':
      return [
        '--',
        ...offer.command.map((word, i) => (word.startsWith('/') ? pathWord(word, i === 0) : word)),
      ];
  }
}

function offerLines(offer: Offer, { file, kernel }: Result): string[] {
  const { action, reason, shown } = wordOffer(offer, shortPath);
  const lines =
    offer.kind === 'wrapper'
      ? shown.split('\n')
      : [
          ['kernel-lens', 'capture', pathWord(file), '--kernel', kernel, ...offerWords(offer)]
            .map(shellWord)
            .join(' '),
        ];
  const title = offer.kind === 'last-command' ? `${action}, \`${shown}\`` : action;
  return [`${title}. ${reason}`, ...lines.map((line) => `  ${line}`)];
}

/** Lists a template's instances, unless its only one is in use. */
function instanceLines({ inference }: Result, isVerbose: boolean): string[] {
  const { instance, instances = [] } = inference ?? {};
  if (instances.length <= (instance === undefined ? 0 : 1)) return [];
  const shown = isVerbose ? instances : shortInstances(instances).slice(0, MAX_BRIEF_INSTANCES);
  const more = instances.length - shown.length;
  return [
    'Instances, for --instance:',
    ...shown.map((each, i) => `${String(i + 1).padStart(4)}  ${each}`),
    ...(more > 0 ? [`      and ${more} more, with --verbose`] : []),
  ];
}

/** Without `isVerbose`, only the outputs that match and the details of instances are left out. */
export function notesOf(result: Result, isVerbose: boolean): string[] {
  const { call, suggestion, inference } = result;
  const site = inference?.site ? ` from ${shortPath(inference.site.file)}:${inference.site.line}` : '';
  return [
    ...diagnosticsOf(result).map(printDiagnostic),
    ...checksOf(result).flatMap(({ tool, findings, isCertain }) =>
      (inference && !isCertain ? findings : []).map(
        ({ file, line, message }) =>
          `${tool}, under the inferred launch: ${message} (${shortPath(file)}, line ${line})`,
      ),
    ),
    ...(result.output.compared ?? [])
      .filter((compared) => isVerbose || isWrong(compared))
      .map((compared) => comparedText(compared)),
    ...checksOf(result).flatMap(({ tool, verdict, problem }) =>
      problem ? [`${tool} ${verdict}: ${problem.cause} ${problem.remedy}`] : [],
    ),
    ...(result.trace
      ? [
          `trace: ${result.trace.path ?? ''}${result.trace.problem ? `${result.trace.problem.cause} ${result.trace.problem.remedy}` : ''}`,
        ]
      : []),
    ...(call?.profileProblem
      ? [`no kernel table: ${call.profileProblem.cause} ${call.profileProblem.remedy}`]
      : []),
    ...result.warnings.map(({ message, remedy }) => `warning: ${message} ${remedy}`),
    ...(result.history?.problem
      ? [`warning: ${result.history.problem.cause} ${result.history.problem.remedy}`]
      : []),
    ...(inference?.annotation ? [`Inferred${site}:`, ...inference.annotation.split('\n')] : []),
    ...(result.capture?.annotation ? ['Captured:', ...result.capture.annotation.split('\n')] : []),
    ...(inference?.assumptions ?? []).map((assumption) => `assumed: ${assumption}`),
    ...instanceLines(result, isVerbose),
    ...(result.offers ?? []).flatMap((offer) => offerLines(offer, result)),
    ...(suggestion && !inference?.annotation
      ? [
          `${result.offers ? 'Or start' : 'Start'} from this, and correct the sizes:`,
          ...suggestion.split('\n'),
        ]
      : []),
  ];
}
