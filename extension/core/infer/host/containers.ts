// std::vector, thrust's vectors and smart pointers are all held as pointers to their buffers.
import { advance } from '../machine/objects';
import { combine, dividedBy, literal } from '../machine/terms';
import { asNumber, sizeOf, UNKNOWN, type Callable, type Value } from '../machine/values';
import { filledWith, forgetContents } from './contents';
import type { HostInterpreter } from './interpreter';

export function callContainer(
  host: HostInterpreter,
  { name, self }: Callable,
  args: readonly Value[],
): Value | undefined {
  const [first] = args;
  if (!self && first?.kind === 'pointer' && /^(?:fill|fill_n|iota|sequence)$/.test(name)) {
    const elementBytes = first.pointee.sizeBytes;
    first.buffer.contents = name.startsWith('fill')
      ? filledWith(args.at(-1), elementBytes)
      : { kind: 'iota', elementBytes };
    return UNKNOWN;
  }
  const container = self ?? (name === 'size' ? first : undefined);
  if (container?.kind !== 'pointer' && container?.kind !== 'cells') return undefined;
  const bytes = container.kind === 'pointer' ? container.buffer.bytes : undefined;
  const size =
    container.kind === 'pointer'
      ? bytes && dividedBy(bytes, sizeOf(container.pointee))
      : container.length === undefined
        ? undefined
        : literal(container.length);
  if (/^(?:data|begin|cbegin|get)$/.test(name)) return container;
  if (name === 'size') return size ?? UNKNOWN;
  if (name === 'end') return advance(host, container, size ?? UNKNOWN);
  if (container.kind === 'pointer' && /^(?:resize|assign|push_back|emplace_back|insert|clear)$/.test(name)) {
    const count = name === 'resize' ? asNumber(first) : undefined;
    container.buffer.bytes = count && combine('*', count, sizeOf(container.pointee));
    forgetContents(container);
  }
  return UNKNOWN;
}
