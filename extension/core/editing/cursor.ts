import { readStatements, type AnnotationLine } from '../launch/comments';
import type { Kernel, SourceIndex } from '../source/kernels';
import type { Span } from '../source/tokens';

/** A place inside an annotation. */
export interface Cursor {
  readonly offset: number;
  /** Absent while no definition follows. */
  readonly kernel: Kernel | undefined;
  readonly line: AnnotationLine;
  /** All lines of the annotation. */
  readonly lines: readonly AnnotationLine[];
}

export function findCursor({ kernels, comments }: SourceIndex, offset: number): Cursor | undefined {
  const holds = ({ start, end }: Span): boolean => start <= offset && offset <= end;
  const comment = comments.find(holds);
  if (!comment) return undefined;
  const kernel = kernels.find((candidate) => candidate.comments.includes(comment));
  const { lines } = readStatements(kernel?.comments ?? [comment]);
  const line = lines.find(({ markerStart, start, end }) => holds({ start: markerStart ?? start, end }));
  const isRemark = line?.tokens.some(
    (token) => token.kind === 'comment' && token.start < offset && holds(token),
  );
  return line && !isRemark ? { offset, kernel, line, lines } : undefined;
}
