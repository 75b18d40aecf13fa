// All that the editor and the command line may use of the engine.
export * from './backends/backend';
export { Engine } from './engine';
export type { BaselineChoice } from './pipeline/compare/comparing';
export { isWithin, originOf } from './pipeline/compare/revision';
export type { RunRequest } from './pipeline/run';
export { backendOf, BACKENDS, fileTypeOf, readSource } from './registry';
export { fileNameOf } from './store/cache';
export { Captures } from './store/captures';
export {
  lastCommandFor,
  recallCommand,
  rememberWorkspaceCommand,
  type CaptureCommand,
  type ProgramCommand,
} from './store/commands';
export { hasChanged } from './store/dependencies';
export { isCheckedOut, isOrdinaryFile, Repository, textsOf, type Change } from './store/git';
export { History } from './store/history';
export { KeptSweeps } from './store/sweeps';
export { renderSweep } from './sweep/report';
export type { SweepRequest } from './sweep/sweep';
export type { ProgressCode } from './system/conditions';
export {
  decodeText,
  foldersAbove,
  isFile,
  isFolder,
  MAX_SOURCE_BYTES,
  normaliseText,
  readText,
  realPathOf,
  reasonOf,
  type Unsaved,
} from './system/files';
export { filesUnder } from './system/globbing';
export { remember } from './system/remembering';
export { cannotWrite, copyInto, requireSavable, saveCopyOf, saveText } from './system/saving';
export { assemblyOf } from './tools/assembly';
export { findCompilers } from './tools/toolchain';
export { OpenTrace } from './trace/openTrace';
export type { RecordingRequest } from './trace/programRecording';
export * from './trace/difference/index';
export * from './trace/ranks/index';
export { openTraceSource, type TraceOrigin } from './trace/traceSource';
export { saveEdits } from './tuning/applying';
