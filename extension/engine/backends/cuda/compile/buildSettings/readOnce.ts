import { Failure, messageOf } from '../../../../../core/result/failure';
import { readText } from '../../../../system/files';
import { fileCache } from '../../../../system/remembering';

const MAX_REMEMBERED_FILES = 64;

type Outcome<Content> = { content: Content } | { problem: string };

/** Gives undefined for a file that cannot be used, and adds a sentence about it to `problems`. */
export type Reader<Content> = (path: string, problems: string[]) => Content | undefined;

/** Makes a reader that parses a file again only when it has changed. `parse` throws a reason, as a clause. */
export function readOnce<Content>(
  maxBytes: number,
  parse: (text: string, path: string) => Content,
): Reader<Content> {
  const cache = fileCache<Outcome<Content>>(MAX_REMEMBERED_FILES);
  const read = (path: string): Outcome<Content> => {
    try {
      return { content: parse(readText(path, undefined, maxBytes), path) };
    } catch (error) {
      const isUnread = error instanceof Failure;
      return { problem: isUnread ? error.problem.cause : `Cannot read ${path}: ${messageOf(error)}.` };
    }
  };
  return (path, problems) => {
    const outcome = cache(path, () => read(path));
    if ('content' in outcome) return outcome.content;
    problems.push(outcome.problem);
    return undefined;
  };
}
