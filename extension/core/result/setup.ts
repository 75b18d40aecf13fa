import * as z from 'zod/mini';

/** One thing that `doctor` looks for. */
export const setupItemSchema = z.object({
  name: z.string(),
  /** `optional` means missing, but benchmarks run without it. */
  status: z.enum(['found', 'missing', 'optional']),
  detail: z.string(),
  remedy: z.optional(z.string()),
});
export type SetupItem = z.infer<typeof setupItemSchema>;

export function setupHeadline(items: readonly SetupItem[]): string {
  const missing = items.filter(({ status }) => status === 'missing').map(({ name }) => name);
  return missing.length === 0 ? 'Everything needed to benchmark is here.' : `Missing: ${missing.join(', ')}.`;
}
