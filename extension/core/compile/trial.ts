// A kernel that is known to compile, for testing a compiler. The probe asks it one question of each kind.
import { indexSource } from '../source/kernels';
import { insertProbe } from './probe';
import type { Question } from './questions';

export const TRIAL_FILE = '/kernel-lens-trial.cu';

const TEXT = `struct kl_trial_pair { int kl_first; float kl_second[2]; };
constexpr int kl_trial_size = 4;
__device__ int kl_trial_variable;
__global__ void kl_trial(float* kl_out, kl_trial_pair kl_pair) { *kl_out = kl_pair.kl_first + kl_trial_variable; }
`;

const span = { start: 0, end: 0 };
const QUESTIONS: readonly Question[] = [
  { kind: 'entry', text: '', span },
  { kind: 'constant', text: 'kl_trial_size', span },
  { kind: 'type', text: 'float4', span },
  { kind: 'layout', text: 'kl_trial_pair', span },
  { kind: 'variable', text: 'kl_trial_variable', span },
];

export function trialSource(): string {
  const [kernel] = indexSource(TEXT).kernels;
  if (!kernel) throw new Error('The trial has no kernel.');
  return insertProbe(TEXT, TRIAL_FILE, kernel, QUESTIONS, new Map());
}
