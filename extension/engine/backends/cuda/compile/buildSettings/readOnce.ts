import { statSync } from 'node:fs';
import { Failure, messageOf } from '../../../../../core/result/failure';
import { readText, SETTLED_MS, stampOf } from '../../../../system/files';

const MAX_REMEMBERED_FILES = 64;

type Outcome<Content> = { content: Content } | { problem: string };

/** Gives undefined for a file that cannot be used, and adds a sentence about it to `problems`. */
export type Reader<Content> = (path: string, problems: string[]) => Content | undefined;

/** A reader that parses a file again only when it has changed. `parse` throws a reason, as a clause. */
export function readOnce<Content>(
  maxBytes: number,
  parse: (text: string, path: string) => Content,
): Reader<Content> {
  const remembered = new Map<string, { stamp: string; outcome: Outcome<Content> }>();
  const read = (path: string): Outcome<Content> => {
    try {
      return { content: parse(readText(path, undefined, maxBytes), path) };
    } catch (error) {
      const isUnread = error instanceof Failure;
      return { problem: isUnread ? error.problem.cause : `Cannot read ${path}: ${messageOf(error)}.` };
    }
  };
  return (path, problems) => {
    const stamp = settledStampOf(path);
    const known = remembered.get(path);
    const outcome = known && known.stamp === stamp ? known.outcome : read(path);
    if (!known && remembered.size >= MAX_REMEMBERED_FILES) remembered.clear();
    if (stamp !== undefined) remembered.set(path, { stamp, outcome });
    if ('content' in outcome) return outcome.content;
    problems.push(outcome.problem);
    return undefined;
  };
}

function settledStampOf(path: string): string | undefined {
  try {
    const stamp = stampOf(path);
    return Date.now() - statSync(path).ctimeMs > SETTLED_MS ? stamp : undefined;
  } catch {
    // Reading it gives the reason.
    return undefined;
  }
}
