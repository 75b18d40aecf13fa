// What a tool says about itself, asked once.
import type { Environment } from '../system/environment';
import { stampOf } from '../system/files';
import { runTool } from '../system/processes';

const TIMEOUT_MS = 30_000;

/** Answers are kept for each environment, because a wrapper script may choose its tool by that. */
const answersIn = new WeakMap<Environment, Map<string, string>>();

/** The output for an option such as `--version`. The tool is asked again once it has changed, or if it failed. */
export async function askTool(
  path: string,
  option: string,
  environment: Environment,
  signal?: AbortSignal,
): Promise<string> {
  const answers = answersIn.get(environment) ?? new Map<string, string>();
  answersIn.set(environment, answers);
  const key = JSON.stringify([path, stampOf(path), option]);
  const known = answers.get(key);
  if (known !== undefined) return known;
  const { succeeded, output } = await runTool(path, [option], { environment, signal, timeoutMs: TIMEOUT_MS });
  if (succeeded) answers.set(key, output);
  return output;
}
