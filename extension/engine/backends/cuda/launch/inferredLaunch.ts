import { codeDependency } from '../../../store/dependencies';
import { withFoundAnnotation } from './foundLaunch';
import type { Host } from '../../../system/host';
import { infer } from './inference';
import type { Subject } from '../subject';
import type { Workshop } from '../buildContext';

/** The subject with an inferred launch, or with the reason why it has none. */
export async function withInferredLaunch(
  subject: Subject,
  workshop: Workshop,
  host: Host,
  signal: AbortSignal | undefined,
): Promise<Subject> {
  const { source, kernel } = subject;
  const found = await infer(
    host,
    source,
    kernel,
    workshop.programsAround(source),
    workshop.target.limits,
    signal,
  );
  const { instance, isInstanceAssumed, files = [] } = found;
  const dependencies = files.flatMap(({ path, text }) =>
    path === source.file ? [] : codeDependency(path, text),
  );
  const common = { instance: instance && kernel.qualifiedName + instance, isInstanceAssumed };
  if ('reason' in found)
    return {
      ...subject,
      dependencies,
      inference: { ...common, reason: found.reason, assumptions: [], variables: [] },
    };

  const isFixed = found.isFixed && subject.case.definitions.size === 0 && !subject.overrides?.length;
  const { case: target, ...text } = withFoundAnnotation(subject, found.annotation, 'inferred');
  return {
    ...subject,
    case: target,
    dependencies,
    inference: {
      ...common,
      ...text,
      site: found.site,
      assumptions: found.assumptions,
      ...(isFixed && { isFixed }),
    },
  };
}
