// What can be done with a result: one main action, and a menu of the others.
import { FORMS } from '../extension/core/assembly/listing';
import type { PanelRequest, View } from '../extension/core/protocol/panel';
import { isExplainedInLog } from '../extension/core/result/failure';
import { MODES, TOOLS, type Result } from '../extension/core/result/result';
import { button } from './controls';
import { html, type Content } from './elements';
import { changesOf } from './foundLaunch';
import { menu, type MenuItem } from './menu';
import { send } from './messaging';

type Rerun = Extract<PanelRequest, { kind: 'rerun' }>;

/** Runs again with the result's mode and values. */
export function rerunOf(result: Result, view: View, changes: Partial<Rerun> = {}): Rerun {
  return {
    kind: 'rerun',
    mode: result.timing?.mode ?? view.mode,
    tools: [],
    set: changesOf(result),
    ...changes,
  };
}

/** Resources that only the profiler has reported come without a binary to show or to profile. */
const hasBinary = ({ resources }: Result): boolean => resources?.staticSharedBytes !== undefined;

const itemIf = (
  applies: unknown,
  label: string,
  request: PanelRequest,
  state?: MenuItem['state'],
): MenuItem[] => (applies ? [{ label, onChoose: () => send(request), ...(state && { state }) }] : []);

function launchItems(result: Result): MenuItem[] {
  const { suggestion, inference, capture, launch, problem, diagnostics } = result;
  // A capture may have failed, or have taken the wrong launch.
  const mayNeedAnother =
    launch?.origin === 'captured' ||
    (problem &&
      !launch &&
      !inference &&
      diagnostics.length === 0 &&
      ['needs-launch', 'compile'].includes(problem.kind));
  return [
    ...itemIf(suggestion ?? inference ?? capture, capture ? 'Capture again' : 'Capture from Program', {
      kind: 'capture',
    }),
    ...itemIf(capture, 'Choose Launch…', { kind: 'chooseLaunch' }),
    ...itemIf(mayNeedAnother, 'Capture another…', { kind: 'captureOther' }),
  ];
}

export function actions(result: Result, view: View): Content {
  if (!view.address) return false;
  const { timing, problem, suggestion, memcheck, offers } = result;
  const rerun = (changes?: Partial<Rerun>): Rerun => rerunOf(result, view, changes);
  const canEdit = (suggestion ?? result.inference ?? result.capture?.annotation) !== undefined;
  const needsEdit = suggestion !== undefined;
  const hasLog =
    memcheck.verdict === 'inconclusive' ||
    [problem, memcheck.problem, result.call?.profileProblem].some((any) => any && isExplainedInLog(any));
  const groups = {
    Run: [
      ...itemIf(needsEdit, 'Run again', rerun()),
      ...itemIf(timing && hasBinary(result), 'Profile', rerun({ profile: true })),
      ...itemIf(timing, 'Compare…', { kind: 'compare' }),
      ...itemIf(timing, 'Run all checks', rerun({ tools: [...TOOLS] })),
      ...itemIf(
        !view.point,
        'Benchmark on save',
        { kind: 'toggleOnSave' },
        { role: 'menuitemcheckbox', isOn: view.runsOnSave ?? false },
      ),
    ],
    Launch: [...itemIf(canEdit && !needsEdit, 'Edit Launch', { kind: 'editLaunch' }), ...launchItems(result)],
    Mode: MODES.flatMap((mode) =>
      itemIf(timing, `Mode: ${mode}`, rerun({ mode }), {
        role: 'menuitemradio',
        isOn: mode === timing?.mode,
      }),
    ),
    Show: [
      ...FORMS.flatMap((form) =>
        itemIf(hasBinary(result), `Show ${form.toUpperCase()}`, { kind: 'assembly', form }),
      ),
      ...itemIf(view.hasSweep, 'Show last sweep', { kind: 'showSweep' }),
      ...itemIf(hasLog, 'Show log', { kind: 'showLog' }),
      ...itemIf(memcheck.problem?.kind === 'machine' && problem?.kind !== 'machine', 'Check setup', {
        kind: 'checkSetup',
      }),
      ...itemIf(result.resources ?? result.call, 'Save…', { kind: 'save' }),
    ],
  };
  // Without a time, the likeliest offer is the main action.
  const look = !timing && offers ? 'secondary' : 'primary';
  const main = needsEdit
    ? button('Edit Launch', () => send({ kind: 'editLaunch' }), look)
    : button('Run again', () => send(rerun()), look);
  const others = Object.entries(groups).map(([name, items]) => ({ name, items }));
  return html`<div class="main-actions">${main}${menu('More actions', others)}</div>`;
}
