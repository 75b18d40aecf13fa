import { lineDirective } from '../source/directives';
import type { Kernel } from '../source/kernels';
import { LineIndex } from '../source/positions';
import { spanOf, spell, type Span } from '../source/tokens';
import { probeLibrary } from './probeLibrary';
import type { Question } from './questions';

const PROBE_FILE = 'kernel-lens-probe';
export const PROBE_NAMESPACE = 'kl_probe';

/** Whether the compiler reports a place inside the probe. */
export function isProbeFile(file: string): boolean {
  return file.includes(PROBE_FILE);
}

/** The question that a place inside the probe belongs to. */
export function questionIndexOf(file: string): number | undefined {
  const index = new RegExp(`${PROBE_FILE}-(\\d+)$`).exec(file)?.[1];
  return index === undefined ? undefined : Number(index);
}

/** C++ that names the type of one of the kernel's parameters. */
export function parameterTypeText(templateArguments: string, index: number): string {
  return `kl_parameter<${signatureText(templateArguments)}, ${index}>::kl_type`;
}

function signatureText(templateArguments: string): string {
  return `kl_signature${templateArguments || '<>'}`;
}

/**
 * Puts the questions right behind the kernel, where they see the namespace, macros and constants
 * that it sees. Each answer is a `__device__` variable or function, to be read from the PTX.
 */
export function insertProbe(
  text: string,
  file: string,
  kernel: Kernel,
  questions: readonly Question[],
  macros: ReadonlyMap<string, string>,
): string {
  const resume = lineDirective(new LineIndex(text).lineOf(kernel.end), file);
  return (
    text.slice(0, kernel.end) + probeOf(text, kernel, questions, macros) + resume + text.slice(kernel.end)
  );
}

/**
 * Gives the questions as text for the end of a translation unit, in the kernel's namespace. There they also
 * see the types that are declared below the kernel. `text` is that of the kernel's file.
 */
export function trailingProbe(
  text: string,
  kernel: Kernel,
  questions: readonly Question[],
  macros: ReadonlyMap<string, string>,
): string {
  const { qualifiedName, declaredName } = kernel;
  const namespaces = qualifiedName.split('::').slice(0, -declaredName.replace(/<.*/, '').split('::').length);
  const opening = namespaces.map((name) => `namespace ${name} { `).join('');
  return `\n${opening}${probeOf(text, kernel, questions, macros)}${'}'.repeat(namespaces.length)}\n`;
}

function probeOf(
  text: string,
  kernel: Kernel,
  questions: readonly Question[],
  macros: ReadonlyMap<string, string>,
): string {
  return [
    `\n${lineDirective(1, PROBE_FILE)}extern "C++" { namespace ${PROBE_NAMESPACE} {`,
    probeLibrary(questions),
    ...[...macros].map(([name, value]) => macroCheck(name, value)),
    ...questions.map(
      (question, i) =>
        lineDirective(1, `${PROBE_FILE}-${i}`) + questionCode(question, `kl_answer_${i}_`, text, kernel),
    ),
    '}}\n',
  ].join('\n');
}

/**
 * Asserts that a macro still has the annotation's value. A header that could not be rewritten might redefine
 * it.
 */
function macroCheck(name: string, value: string): string {
  const message = `define.${name} has no effect, because a header outside the include paths defines it again`;
  return `#ifdef ${name}\nstatic_assert(kl_same(KL_EXPAND(${name}), KL_EXPAND(${value})), "${message}");\n#endif`;
}

function questionCode(question: Question, prefix: string, source: string, kernel: Kernel): string {
  const { text } = question;
  switch (question.kind) {
    case 'entry': {
      const isTemplate = kernel.templateParameters.length > 0;
      const signature = signatureText(isTemplate ? text : '');
      const name = text
        ? kernel.declaredName.replace(/<.*/, '') + text
        : kernel.declaredName + (isTemplate ? '<>' : '');
      // The cast picks this kernel from among its overloads. ptxas generates different code for a kernel
      // whose address is taken, so the instruction that names it is put in a PTX comment. Debug labels cannot
      // be in that comment.
      return `${signatureAlias(source, kernel)}
KL_ANSWER void ${prefix}entry() {
#ifndef __CUDACC_DEBUG__
  asm volatile("/*");
#endif
  asm volatile("// %0" :: "l"(static_cast<${signature}>(&${name})));
#ifndef __CUDACC_DEBUG__
  asm volatile("*/");
#endif
}
KL_ANSWER auto ${prefix}types = kl_types(static_cast<${signature}>(nullptr));`;
    }
    case 'constant':
      return `KL_ANSWER auto ${prefix}value = kl_constant((${text}), 0);
KL_ANSWER auto ${prefix}types = kl_type_of<decltype((${text}))>();`;
    case 'type':
      return `KL_ANSWER auto ${prefix}types = kl_type_of<${text} >();`;
    case 'variable':
      return `KL_ANSWER const void* ${prefix}address = (const void*)&${text};`;
    case 'layout': {
      const { names, fieldCount = 0 } = question;
      const struct = `${prefix}place.kl_value`;
      const walk = (room: string): string =>
        names
          ? `kl_named<${room}>(${struct}, ${names.map((name) => `${struct}.${name}`).join(', ')})`
          : `kl_layout<${room}, ${fieldCount}>(${struct})`;
      return `__device__ kl_place<${text} > ${prefix}place;
KL_ANSWER auto ${prefix}types = ${walk(`${walk('0')}.kl_length`)}.kl_rows;
${names ? `KL_ANSWER auto ${prefix}value = kl_defaults<decltype(${struct})>();` : ''}`;
    }
  }
}

/** The kernel's own parameter list as a pointer type, under its own template parameters. */
function signatureAlias(source: string, kernel: Kernel): string {
  const header = kernel.templateParameters.map(
    ({ tokens, defaultValue }) => spell(tokens) + (defaultValue ? ` = ${spell(defaultValue)}` : ''),
  );
  const dropped = kernel.parameters.flatMap(({ tokens, defaultValue }): Span[] => [
    ...tokens.filter((token) => token.text === '__grid_constant__'),
    ...(defaultValue ? [{ start: spanOf(tokens).end, end: spanOf(defaultValue).end }] : []),
  ]);
  // The list is copied from the source, not rebuilt from tokens, so that an #if among the parameters is kept.
  let parameters = '';
  let copied = kernel.parameterSpan.start;
  for (const { start, end } of dropped) {
    parameters += source.slice(copied, start);
    copied = end;
  }
  parameters += source.slice(copied, kernel.parameterSpan.end);
  return `template <${header.join(', ') || 'class = void'}> using kl_signature = void (*)(${parameters});`;
}
