// Writes a capture's launch as annotation text, so that the user can change and sweep it.
import type { Dim3 } from '../launch/plan';
import type { Kernel } from '../source/kernels';
import type { SavedLaunch } from './capture';
import { readSignature } from './signature';

const shapeText = (sizes: Dim3): string =>
  sizes[1] === 1 && sizes[2] === 1 ? String(sizes[0]) : `dim3(${sizes.join(', ')})`;

export function templateArgumentsOf({ signature }: SavedLaunch): string {
  const { templateArguments } = readSignature(signature);
  return templateArguments.length > 0 ? `<${templateArguments.join(', ')}>` : '';
}

export function annotationOf({ name }: Kernel, launch: SavedLaunch): string {
  const { grid, block, sharedBytes, cluster, cooperative } = launch;
  const settings = [
    `grid = ${shapeText(grid)}`,
    `block = ${shapeText(block)}`,
    sharedBytes > 0 && `shared = ${sharedBytes}`,
    cluster && `cluster = ${shapeText(cluster)}`,
    cooperative && 'cooperative = true',
  ];
  return [
    `// @bench ${settings.filter(Boolean).join('; ')}`,
    `// @bench ${name}<<<grid, block${sharedBytes > 0 ? ', shared' : ''}>>>(captured)`,
  ].join('\n');
}
