// Joins a launch that was found for a kernel with its own annotation, and with the user's values.
import { applyOverrides, parseOverride, readCases, type Case } from '../../../../core/launch/annotation';
import { settingsIn, withSettings } from '../../../../core/launch/annotationText';
import { DEFINE, isVariable } from '../../../../core/launch/names';
import { Failure, messageOf } from '../../../../core/result/failure';
import type { Setting } from '../../../../core/result/result';
import { spell, tokenize } from '../../../../core/source/tokens';
import { BLOCK, withBlockVariable } from '../../../../core/sweep/blockVariable';
import type { CudaBenchmark } from '../benchmark';

function valuesOf(overrides: readonly string[]): Map<string, string> {
  return new Map(
    overrides.map((text) => {
      try {
        const { name, value } = parseOverride(text);
        return [name, spell(value.tokens)];
      } catch (error) {
        throw new Failure('input', `Cannot read ${text}.`, messageOf(error));
      }
    }),
  );
}

/** The same benchmark, whose inferred launch has a variable for its block if it can have one. */
export function withFreeBlock(benchmark: CudaBenchmark): CudaBenchmark {
  const { kernel, case: own, inference, reachedCode = '' } = benchmark;
  const annotation = inference?.annotation && withBlockVariable(inference.annotation, reachedCode);
  if (!annotation || own.definitions.has(BLOCK)) return benchmark;
  const [free = own] = readCases({ ...kernel, comments: tokenize(annotation) });
  const added = settingsIn(annotation).filter(({ name }) => name === BLOCK);
  const variables = [
    ...added.map(({ name, text }) => ({ name, text, isChanged: false })),
    ...inference.variables,
  ];
  return {
    ...benchmark,
    case: { ...own, launch: free.launch, definitions: new Map([...free.definitions, ...own.definitions]) },
    inference: { ...inference, annotation, variables },
  };
}

/** The assignments in the kernel's own annotation override those of the found launch. */
export function withFoundAnnotation(
  benchmark: CudaBenchmark,
  foundText: string,
  origin: 'inferred' | 'captured',
): { case: Case; annotation: string; variables: Setting[] } {
  const { kernel, case: own, overrides = [], reachedCode = '' } = benchmark;
  const values = valuesOf(overrides);
  const setsBlock = origin === 'inferred' && (values.has(BLOCK) || own.definitions.has(BLOCK));
  const text = (setsBlock ? withBlockVariable(foundText, reachedCode) : undefined) ?? foundText;
  const names = settingsIn(text).map(({ name }) => name);
  const unknown = [...values.keys()].find(
    (name) =>
      isVariable(name) && !name.startsWith(DEFINE) && !names.includes(name) && !own.definitions.has(name),
  );
  if (unknown !== undefined) {
    throw new Failure(
      'input',
      `The launch that was ${origin} for \`${kernel.name}\` has no variable ${unknown}.`,
      names.length > 0 ? `Choose from: ${names.join(', ')}.` : 'Write the launch in a `@bench` comment.',
    );
  }
  const annotation = withSettings(
    text,
    new Map<string, string | undefined>([
      ...values,
      ...[...own.definitions.keys()].map((name) => [name, undefined] as const),
    ]),
  );
  const [found = own] = readCases({ ...kernel, comments: tokenize(annotation) });
  const definitions = new Map([...found.definitions, ...applyOverrides(own, overrides).definitions]);
  const variables = settingsIn(annotation).map(({ name, text: value }) => ({
    name,
    text: value,
    isChanged: values.has(name),
  }));
  const conditions = [...found.conditions, ...own.conditions];
  return { case: { ...found, name: own.name, definitions, conditions }, annotation, variables };
}
