// Turns the arguments of a host function's call into C++ that builds them, and into the values that this
// C++ is given at run time. One build therefore serves every size.
import { askLayout } from '../compile/layouts';
import { Questionnaire } from '../compile/questions';
import type { Type } from '../compile/types';
import { all, AnnotationError, mapAll } from '../expression/errors';
import type { Case } from '../launch/annotation';
import type { Evaluator } from '../launch/evaluator';
import { pack, type LayoutOf, type PackedValue } from '../launch/packing';
import type { CallStatement } from '../launch/statements';
import type { Value } from '../launch/values';
import type { Argument } from '../reference/lowering';

/** The C++ of a call. It runs `statements` and then calls `callee` with `kl_argument_0` and so on. */
export interface CallCode {
  readonly callee: string;
  readonly argumentCount: number;
  readonly statements: readonly string[];
}

/** Where a value goes: an argument, or a field or an element within one. */
interface Place {
  readonly expression: string;
  readonly type: string;
  readonly label: string;
}

interface Leaf {
  readonly place: Place;
  readonly value: Value;
}

export interface LoweredCall {
  readonly callee: string;
  /** The bytes of each value that the code reads at run time. */
  readonly packed: PackedValue[];
  readonly shown: Omit<Argument, 'packed'>[];
  /** The arguments that a reference can name. */
  readonly args: Argument[];
}

/** The host function chooses all of these itself. */
const LAUNCH_SETTINGS = /^(?:cluster|cooperative|global\..*)$/;

const isNamedList = (value: Value): boolean => value.kind === 'list' && value.names !== undefined;

/** Its questions are answered by the build of the host code, since only that sees the function. */
export class CallLowering {
  readonly questionnaire = new Questionnaire();
  /** The code of the last attempt that got as far as asking these questions. */
  code: CallCode | undefined;
  /** The names of the function's parameters, once its declaration has been found. */
  parameterNames: readonly (string | undefined)[] = [];

  readonly layoutOf: LayoutOf = (type, span, wanted) =>
    askLayout(this.questionnaire, { ...wanted, text: type.name, span });

  /** Throws `Pending` while there are open questions, its own or the evaluator's. */
  lower(statement: CallStatement, { definitions }: Case, evaluator: Evaluator): LoweredCall {
    this.code = undefined;
    const setting = [...definitions.values()].find(({ name }) => LAUNCH_SETTINGS.test(name));
    if (setting)
      throw new AnnotationError(`\`${setting.name}\` is up to \`${statement.name}\` here.`, setting.nameSpan);
    const [templateArguments, values] = all(
      () => mapAll(statement.templateArguments ?? [], (node) => evaluator.toSource(evaluator.evaluate(node))),
      () => mapAll(statement.args, (node) => evaluator.evaluate(node)),
    );
    const callee = statement.name + (statement.templateArguments ? `<${templateArguments.join(', ')}>` : '');
    const writer = new ArgumentWriter();
    const places = values.map((value, i) => {
      const label = this.parameterNames[i] ?? `argument${i + 1}`;
      const place = { expression: `kl_argument_${i}`, type: `kl_call::kl_argument<${i}>`, label };
      writer.declare(place, value);
      return place;
    });
    const leaves = mapAll(writer.leaves, (leaf) => ({ ...leaf, value: evaluator.resolve(leaf.value) }));
    this.code = { callee, argumentCount: values.length, statements: writer.statements };

    const typeOf = ({ place, value }: Leaf): Type =>
      this.questionnaire.ask({ kind: 'type', text: place.type, span: value.span });
    const [types, packed] = all(
      () => mapAll(places, (place, i) => typeOf({ place, value: values[i] ?? nothingAt(statement) })),
      () =>
        mapAll(leaves, (leaf) =>
          pack(leaf.value, storedType(typeOf(leaf), leaf.value), leaf.place.label, this.layoutOf),
        ),
    );
    const shown = places.map(({ label }, i) => ({
      name: label,
      type: types[i]?.name ?? '',
      value: values[i] ?? nothingAt(statement),
    }));
    const args = shown.flatMap((each, i) => {
      const own = packed[leaves.findIndex(({ place }) => place === places[i])];
      return own && (each.value.kind !== 'list' || types[i]?.kind !== 'pointer')
        ? { ...each, packed: own }
        : [];
    });
    return { callee, packed, shown, args };
  }
}

const nothingAt = (span: CallStatement): Value => ({ kind: 'null', span });

/** Braces that are given for a pointer stand for an array or a struct on the host. */
function storedType(type: Type, value: Value): Type {
  if (type.kind !== 'pointer' || value.kind !== 'list') return type;
  const { pointee: element } = type;
  if (element.sizeBytes === 0)
    throw new AnnotationError(`Braces cannot fill what \`${type.name}\` points to.`, value.span);
  if (element.kind === 'struct' && value.items[0]?.kind !== 'list') return element;
  const count = value.items.length;
  return {
    kind: 'array',
    name: `${element.name}[${count}]`,
    sizeBytes: count * element.sizeBytes,
    element,
    count,
  };
}

class ArgumentWriter {
  readonly statements: string[] = [];
  /** The values that are passed at run time, in the order of `kl_parameters`. */
  readonly leaves: Leaf[] = [];

  declare(place: Place, value: Value): void {
    const source = sourceOf(value);
    if (source !== undefined) return void this.statements.push(`auto&& ${place.expression} = (${source});`);
    this.statements.push(`${place.type} ${place.expression}{};`);
    this.fill(place, value, false);
  }

  private fill(place: Place, value: Value, isField: boolean): void {
    const { statements, leaves } = this;
    const source = sourceOf(value);
    const items = value.kind === 'list' ? value.items : [];
    if (source !== undefined) {
      statements.push(`${place.expression} = (${source});`);
    } else if (value.kind === 'list' && value.names) {
      const struct = `kl_struct_${statements.length}`;
      statements.push(
        `kl_call::kl_room<${place.type}> ${struct}_room{};`,
        `auto& ${struct} = kl_call::kl_within(${place.expression}, ${struct}_room);`,
      );
      for (const [i, name] of value.names.entries()) {
        const type = `decltype(kl_call::kl_target<${place.type}>().${name})`;
        const field = { expression: `${struct}.${name}`, type, label: `${place.label}.${name}` };
        this.fill(field, items[i] ?? value, true);
      }
    } else if (isField && items.some(isNamedList)) {
      const type = `kl_call::kl_element<${place.type}>`;
      for (const [i, item] of items.entries())
        this.fill(
          { expression: `${place.expression}[${i}]`, type, label: `${place.label}[${i}]` },
          item,
          true,
        );
    } else {
      const store = value.kind === 'list' ? 'kl_store_list' : 'kl_store';
      statements.push(`kl_call::${store}(${place.expression}, kl_parameters[${leaves.length}]);`);
      leaves.push({ place, value });
    }
  }
}

/** The C++ of a value that the annotation does not compute, such as `stream` or an enumerator. */
function sourceOf(value: Value): string | undefined {
  if (value.kind === 'string') return JSON.stringify(value.text);
  return value.kind === 'symbol' || value.kind === 'object' ? value.text : undefined;
}
