import type { Settings } from '../../core/settings';

/** What the engine is doing. `waiting` means that it waits for a GPU, which can take any time. */
export type ProgressCode =
  | 'waiting'
  | 'finding-launch'
  | 'compiling'
  | 'timing'
  | 'checking'
  | 'recording'
  | 'comparing'
  | 'profiling';

/** The text is for the user. Code that needs to tell stages apart uses `code`. */
export type OnProgress = (text: string, code: ProgressCode) => void;

/** What every request to the engine has. */
export interface Conditions {
  readonly settings: Settings;
  /** The folder that relative include paths start from. */
  readonly folder: string;
  /** Compile and report, without timing. */
  readonly inspectOnly?: boolean;
  readonly signal?: AbortSignal | undefined;
  readonly onProgress?: OnProgress | undefined;
}

/** Passes on only the waits for a GPU. */
export function onlyWaits(onProgress: OnProgress | undefined): OnProgress {
  return (text, code) => {
    if (code === 'waiting') onProgress?.(text, code);
  };
}
